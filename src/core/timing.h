/* The fleet's timers, and the ones that follow from them. */
#pragma once

#include <stdint.h>

struct timing {
    int64_t renew_interval_ms;
    int64_t lease_ttl_ms;   /* 0 for six intervals */
    int64_t stale_after_ms; /* 0 for three intervals */
    int64_t reclaim_grace_ms;
    int64_t claim_timeout_ms;
    int64_t brake_max_ms;

    /* Set by timing_complete. */
    int64_t tick_ms;
    int64_t detection_window_ms;
    int64_t deadline_ms;        /* for a database operation */
    int64_t urgent_deadline_ms; /* for one that a lease depends on: leaves time to dial again */
};

/* Fills in what follows from the settings. Gives NULL, or why they cannot work together, for the
 * caller to g_free. */
char *timing_complete(struct timing *timing);

/* How far the fleet clock may be advanced, this long after it was read. A longer gap than three
 * ticks was an outage of ours, and counts for nothing. */
int64_t fleet_clock_step_ms(const struct timing *timing, int64_t since_read_ms);
