/* Brings a struct fleet and its queue up to date. After the first read, only rows that have changed
 * are sent. */
#pragma once

#include "core/queue.h"
#include "store/store.h"

struct snapshot {
    struct fleet *fleet;
    const struct timing *timing;
    answered_fn *done; /* called after each read; the fleet is unchanged unless it was applied */
    void *caller;
    struct queue *queue;
    struct demand *(*parse_demand)(const char *document);

    char *since; /* what the last read could see; free it with g_free */
    int64_t hosts_forgotten, stale_after_ms;
};

/* One read at a time. */
void snapshot_read(struct store *store, struct snapshot *snapshot);

/* The parts of a host or a demand that are stored as JSON. */
void snapshot_parse_resources(struct amounts *amounts, json_t *resources);
char **snapshot_parse_labels(json_t *labels);
char **snapshot_parse_names(json_t *names);
