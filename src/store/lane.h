/* One queue of items, and the connection that serves it. A lane makes a batch of what is queued,
 * runs it as one transaction, and tells its owner when that has ended. What the result means for
 * each item is the owner's business (store.c). */
#pragma once

#include <glib.h>

#include "store/answer.h"
#include "store/operation_plan.h"

struct item {
    enum operation_id operation;
    struct item_text text;
    answered_fn *done;
    void *caller;
    int64_t expires_at_ms; /* if it has not been sent by then */
    int skips;             /* times that its rows were locked */
    bool has_waited;       /* on them, in vain */
    bool alone; /* it is large, or may have failed its batch, so it goes in one of its own */
    size_t *counted_in; /* the bytes that it is among until it is answered */
    GList link;
};

struct lane;

/* What all the lanes of a store have in common. */
struct lane_owner {
    struct event_base *base;
    struct servers *servers;
    int64_t dial_timeout_ms, routine_spacing_ms;
    struct operation_plan plans[OPERATION_COUNT];
    bool has_schema;

    /* The lane's transaction has ended. This must take every item out of its batch. */
    void (*ended)(void *context, struct lane *lane, const struct operation *operation);
    void *context;
};

struct lane {
    const struct lane_owner *owner;
    enum lane_id id;
    struct db_connection *connection;
    GQueue queue;
    struct event *pump;
    int64_t rests_until_ms; /* while only routine items are queued, and few */

    /* The batch that is under way, if there is one. */
    GQueue batch;
    GHashTable *batch_by_key;
    struct transaction transaction;
    bool busy;
    int64_t started_at_ms;
};

static inline bool lane_serves_listings(enum lane_id id)
{
    return id == LANE_LISTINGS || id == LANE_REPORTS;
}

void lane_init(struct lane *lane, const struct lane_owner *owner, enum lane_id id);
void lane_push(struct lane *lane, struct item *item);

/* Has it look at its queue again, as when the schema has become ready. */
void lane_wake(struct lane *lane);

/* Take an item out of the batch that has ended: the one with this key, or the first. NULL if there
 * is none. */
struct item *lane_take(struct lane *lane, const char *key);
struct item *lane_take_next(struct lane *lane);

/* Hangs up on the batch that is under way, whose transaction then ends as abandoned. */
void lane_abandon_batch(struct lane *lane);

/* Ends the batch that is under way, and hangs up for good. */
void lane_stop(struct lane *lane);
void lane_free(struct lane *lane);
