/* Counts over the whole fleet, for the status page, the metrics and `tenure status`. */
#pragma once

#include "core/fleet.h"

struct summary {
    size_t hosts, stale, fenced, draining;
    /* By enum exclusion, against what `tenure create` asks for unless it is told otherwise. */
    size_t verdicts[EXCLUSION_COUNT + 1];
    GArray *heartbeat_ages; /* int64_t milliseconds, of the hosts that have sent one */
    struct demand *demand;
};

struct summary summary_new(const struct fleet *fleet);
void summary_add(struct summary *summary, const struct fleet *fleet, const struct host *host);
void summary_clear(struct summary *summary);

/* Puts the heartbeat ages in rising order. */
void summary_sort_ages(struct summary *summary);
