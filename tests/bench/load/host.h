/* A simulated host. It renews and heartbeats on an agent's jittered schedule and, if it polls for
 * work, reports every sandbox running or deleted at once. It shares the fleet's connections, unless
 * it is made to behave as an agent in full: see agent.h. */
#pragma once

#include <stdbool.h>

#include "pool.h"
#include "tally.h"

enum call_kind {
    CALL_RENEW,
    CALL_HEARTBEAT,
    CALL_POLL,
    CALL_STATUS,
    CALL_INVENTORY, /* every failure, but only a host's first success */
    CALL_CREATE,    /* a client's, not a host's */
    CALL_KINDS
};

struct fleet {
    const struct target *target;
    /* As with an agent, renewals wait behind nothing else. */
    struct pool *pools[CALL_HEARTBEAT + 1];
    int64_t interval_ms, ttl_ms; /* as the controller last gave them */
    /* A latency runs from when the call fell due, through any queueing and failed attempts. */
    struct tally tallies[CALL_KINDS];
    const GPtrArray *offers; /* what each host's heartbeats say of it; NULL for all alike */
    int inventories_owed;    /* hosts whose first inventory has yet to succeed */
    void (*joined)(struct fleet *fleet); /* one more host has had every kind of call answered */
};

struct host;

struct host *host_new(struct fleet *fleet, int number, bool polls);
struct host *host_new_agent(struct fleet *fleet, int number);

/* Until this it makes no call. Its first poll is delayed from its first grant. */
void host_start(struct host *host, int64_t delay_ms, int64_t poll_delay_ms);

/* Brings the next renewal and heartbeat forward to now. */
void host_rush(struct host *host);

/* From now on it has so many copies that the controller does not know, as after a restore. Like an
 * agent it reports them at once and then every interval. Only the first call has an effect. */
void host_find_copies(struct host *host, int copies);

/* How many of its renewals and heartbeats that fell due before that time have yet to succeed. */
int host_unanswered(const struct host *host, int64_t before_us);

/* Whether, since last asked, it has gone three intervals without an acknowledged heartbeat. */
bool host_take_stale(struct host *host);

/* Whether, since last asked, its lease ran out, its term changed, or it was told it is fenced. */
bool host_take_fenced(struct host *host);

/* Free the fleet's pools too before the loop turns again. */
void host_free(struct host *host);
