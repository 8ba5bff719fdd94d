/* Gives free room to the sandboxes that are waiting, and keeps room for the first of each project.
 *
 * Replacements go first. Then, again and again, it is the turn of the project with the lowest load,
 * which takes the first of its waiters that fits. When one that is within its quota does not fit,
 * but could, room is kept for it on one host, and all who come later in the pass must leave that
 * alone. So must new requests, until the next pass. */
#pragma once

#include "core/queue.h"

/* How often projects with a lower load may take room on the host that is kept for a waiter. After
 * that it goes before them. */
enum { OVERTAKEN_MAX = 16 };

/* Neither may change the queue. */
struct queue_actions {
    /* Must set the room aside, on the host and in the project. The waiter is then taken out. */
    void (*place)(void *context, const struct queue_entry *waiter, struct host *host);
    /* These hosts could hold the keeper, and the database is to choose one for all controllers. */
    void (*propose)(void *context, const struct queue_entry *keeper, const GPtrArray *hosts);
    void *context;
};

/* To be run straight after a read. It does nothing if nothing has changed. False if it has used up
 * its share of the loop, and should be run again soon. */
bool queue_pass(struct queue *queue, const struct timing *timing, struct queue_actions actions);

/* How many other projects have a lower load, and something waiting that a host could hold. */
size_t queue_projects_ahead(const struct queue *queue, const struct project *project);
