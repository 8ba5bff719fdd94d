/* Finds a host for a sandbox, and commits the placement. Creates, moves, replacements and the
 * queue all come here.
 *
 * The choice is made on the snapshot, which may be out of date. A wrong "yes" does no harm, because
 * the statement that places checks the host again under its lock. A "no" is given only straight
 * after a read that began after the placer was asked. */
#pragma once

#include "controller/placement/fleet_reader.h"
#include "controller/placement/no_host.h"
#include "controller/status/counters.h"

struct placer *placer_new(struct event_base *base, struct store *store, struct queue *queue,
                          struct fleet_reader *reader, const struct timing *timing,
                          struct counters *counters);

/* Whatever waits for a read from now on is refused as REFUSAL_STOPPING. */
void placer_stop(struct placer *placer);
void placer_free(struct placer *placer);

/* A sandbox that has no row yet. */
struct new_sandbox {
    struct demand *demand;
    json_t *record; /* the item for place.sql, less the host and the sizes, which are added to it */
    bool may_be_repeat; /* its caller chose the id, so the row may exist after all */
    bool may_queue;
    bool may_wait; /* for a restarting agent, if no other host will do */
    const char *project;
};

/* A sandbox that is to leave its host, as it was when that was decided. If its owner or generation
 * has changed since, nothing happens. */
struct moving_sandbox {
    struct demand *demand;
    const char *id, *owner_id;
    int64_t generation;
    bool may_stay; /* see struct origin */
};

enum placement_kind {
    PLACEMENT_MADE,
    PLACEMENT_REPEATED, /* the same request has been placed before */
    PLACEMENT_QUEUED,
    PLACEMENT_NO_HOST,
    PLACEMENT_OVER_QUOTA,
    PLACEMENT_REFUSED, /* for any other reason; a later try may do better */
};

/* Its pointers last until the callback returns. */
struct placement_result {
    enum placement_kind kind;
    const char *host_id;  /* if it was made */
    const char *document; /* the new sandbox, if it was made, repeated or queued; or the error */
    const struct no_host *no_host; /* for PLACEMENT_NO_HOST */
    enum refusal refusal;          /* for PLACEMENT_REFUSED */
    const char *error;             /* the database's words for that, or NULL */
};

/* Called exactly once, and perhaps before the call that asked has returned. */
typedef void placed_fn(void *caller, const struct placement_result *result);

/* Both take references of their own. A new sandbox that loses its host to another tries again after
 * a read. A move is asked for straight after a read and tries once, since the next tick will ask
 * again. */
void placer_place(struct placer *placer, const struct new_sandbox *sandbox, placed_fn *done,
                  void *caller);
void placer_move(struct placer *placer, const struct moving_sandbox *sandbox, placed_fn *done,
                 void *caller);

/* The same for a waiter, on the host that a pass over the queue has found. It tries once, and never
 * calls back before it has returned. REFUSAL_NOT_APPLIED says that a queued one has left the queue.
 */
void placer_place_waiter(struct placer *placer, const struct queue_entry *waiter, struct host *host,
                         placed_fn *done, void *caller);

/* Sets aside room for a sandbox that is to be placed later, and writes nothing. NULL if there is
 * none but on its owner, which the snapshot may not show as draining yet. */
struct pending_placement *placer_set_aside(struct placer *placer, struct demand *demand,
                                           const char *owner_id);
