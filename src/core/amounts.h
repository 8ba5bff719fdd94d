/* Quantities of everything that a host offers and a sandbox takes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct resource {
    char *name;
    int64_t milli;
};

/* Zeroed is empty. */
struct amounts {
    int64_t millicpu, memory_mb, net_slots;
    int64_t disk_mb; /* in a sandbox's size, 0 is no limit */
    struct resource *custom;
    size_t custom_count;
};

/* 0 for a resource that it does not name. */
int64_t amounts_custom(const struct amounts *amounts, const char *name);

/* A resource that comes to 0 is no longer named, so names that come and go do not pile up. */
void amounts_add_custom(struct amounts *amounts, const char *name, int64_t milli);

/* Adds `other` this many times; -1 subtracts it. */
void amounts_add(struct amounts *amounts, const struct amounts *other, int times);

bool amounts_equal(const struct amounts *a, const struct amounts *b);

void amounts_clear_custom(struct amounts *amounts);
