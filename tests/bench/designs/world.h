/* A fleet on a simulated clock, under one design of liveness. Hosts run the real leaser's
 * decisions, and the controller the real core's: eligibility, the pick of a host, the fleet clock,
 * the brake. The rows of the database, and the generation's check at the store, are modelled here.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct design {
    const char *name;
    bool heartbeats, leases;
    bool ownership; /* takeover waits out a grace on the fleet clock, and writes are fenced */
    bool jitter, caches_negatives;
};

struct tally {
    int64_t deaths, noticed_ms, taken_over_ms; /* the times are sums */
    int64_t wrong_evictions, split_brain_writes;
    int64_t busiest_tick; /* renewals in it */
    int64_t requests, false_refusals;
};

struct tally world_run(const struct design *design, guint32 seed, unsigned hosts,
                       int64_t length_ms);
