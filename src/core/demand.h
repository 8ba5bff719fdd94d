/* What a sandbox asks of a host. Shared by reference, and not changed once it is in use. */
#pragma once

#include <glib.h>

#include "core/amounts.h"

/* The size of a sandbox that asks for none. SQL has it as default_cpu() and default_memory_mb(). */
#define DEFAULT_CPU 1
#define DEFAULT_MEMORY_MB 512

#define FEATURE_DISK_LIMIT "disk_limit"

/* Any other spread is the key of a label. */
#define SPREAD_BY_HOST "host"
#define SPREAD_BY_REGION "region"

enum { DEMAND_FEATURES_MAX = 32 }; /* that a request may name */

struct demand {
    struct amounts size;
    char *region;       /* NULL for any */
    char *template;     /* NULL for none */
    char **labels;      /* each "key=value"; NULL for none */
    char **features;    /* that its host must declare; NULL for none */
    char *spread;       /* what it may not share with its group; if NULL, so are the next two */
    char *group;        /* "project/group" */
    char *present_host; /* where its sandbox counts among the members now; NULL for nowhere */
    bool stream_memory;
    bool needs_freeze;
    bool is_move;  /* its sandbox had a host, and may take room that is kept for queued ones */
    bool is_early; /* a move whose copy a drain has yet to stop: room is kept for it, not given */
    bool default_cpu, default_memory,
        default_disk; /* it did not name that size, so its template may */
};

/* Of the default size, with one network slot and no requirement. */
struct demand *demand_new(void);
struct demand *demand_copy(const struct demand *demand);
struct demand *demand_ref(struct demand *demand);
void demand_unref(struct demand *demand);

/* Adds a feature that one of its fields implies. */
void demand_require(struct demand *demand, const char *feature);

/* Gives it that much disk, and so a need for the feature disk_limit. 0 changes nothing. */
void demand_limit_disk(struct demand *demand, int64_t disk_mb);

typedef struct demand shared_demand;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(shared_demand, demand_unref)
