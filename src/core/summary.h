/* Counts over the whole fleet, for the status page, the metrics and `tenure status`. */
#pragma once

#include "core/fleet.h"

struct summary {
    size_t hosts, stale, fenced, draining;
    /* By enum exclusion, against a request of the default size for each defined template. */
    size_t verdicts[EXCLUSION_COUNT + 1];
    GArray *heartbeat_ages; /* int64_t milliseconds, of the hosts that have sent one */
    struct demand *demand;
};

/* One host's part in those verdicts. `demand` is one from demand_new, for the caller's use alone:
 * it is left asking for a template that the host lacks, if there is one. */
enum exclusion summary_verdict(const struct fleet *fleet, const struct host *host,
                               struct demand *demand);

struct summary summary_new(void);
void summary_add(struct summary *summary, const struct fleet *fleet, const struct host *host);
void summary_clear(struct summary *summary);

/* Puts the heartbeat ages in rising order. */
void summary_sort_ages(struct summary *summary);
