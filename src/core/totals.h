/* What many hosts offer together. Each may name resources of its own, so these are found by name.
 */
#pragma once

#include <glib.h>

#include "core/amounts.h"

struct totals {
    int64_t millicpu, memory_mb, disk_mb;
    GHashTable *custom; /* thousandths by name, for those that are not 0 */
};

struct totals totals_new(void);
void totals_clear(struct totals *totals);

/* Adds the amounts this many times; -1 subtracts them. */
void totals_add(struct totals *totals, const struct amounts *amounts, int times);

/* 0 for a resource that no host offers. */
int64_t totals_custom(const struct totals *totals, const char *name);
