/* What the controller does once a tick, with no request to prompt it: read the fleet, step the
 * fleet clock, record which hosts have gone silent, reclaim, switch lost hosts off, forget those
 * that are gone, and number and prune history. Every controller does all of it, since each
 * statement is safe to repeat, so there is no leader to elect. */
#pragma once

#include "controller/background/fleet_clock.h"
#include "controller/background/reclaim.h"
#include "controller/power/power_fencer.h"

struct housekeeping_needs {
    struct store *store;
    const struct fleet *fleet;
    struct fleet_reader *reader;
    struct fleet_clock *clock;
    struct reclaim *reclaim;
    struct changes *changes;
    const struct timing *timing;
    int64_t retention_ms;
    struct power_fencer *power_fencer;
};

struct housekeeping *housekeeping_new(struct event_base *base, struct housekeeping_needs needs);

/* Ticks now, and from now on. */
void housekeeping_start(struct housekeeping *housekeeping);

/* Runs an extra tick, because something has become due. One that is under way may have read the
 * fleet too early, so the extra one follows it. Calls made meanwhile share that. */
void housekeeping_hurry(struct housekeeping *housekeeping);

/* Call this when the timers have changed. It ticks at once, since readiness, and how long others
 * take this controller for live, are both counted in ticks from the last one. */
void housekeeping_retime(struct housekeeping *housekeeping);

/* Nothing further is begun. */
void housekeeping_stop(struct housekeeping *housekeeping);
void housekeeping_free(struct housekeeping *housekeeping);
