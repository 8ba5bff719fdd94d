/* Counts over the whole fleet: those that the brake acts on, and those that operators watch. */
#pragma once

#include "core/fleet.h"
#include "core/timing.h"

struct brake_count {
    size_t counted; /* hosts that run sandboxes and are expected to renew */
    size_t silent;  /* those of them that have not, for half a TTL */
    bool tripped;   /* so many that the fault is probably ours */
    bool some_renew;
};

struct brake_count brake_count(const struct fleet *fleet, const struct timing *timing);

struct census {
    size_t hosts, stale, fenced, draining;
    /* By enum exclusion, against a request of the default size for each defined template. */
    size_t verdicts[EXCLUSION_COUNT + 1];
};

/* One host's part in those verdicts. `demand` is one from demand_new, for the caller's use alone:
 * it is left asking for a template that the host lacks, if there is one. */
enum exclusion census_verdict(const struct fleet *fleet, const struct host *host,
                              struct demand *demand);

struct census census_take(const struct fleet *fleet);

/* The age of each host's last heartbeat, as int64_t milliseconds in rising order. */
GArray *census_heartbeat_ages(const struct fleet *fleet);
