/* Steps the fleet clock, on which every wait before a reclaim is counted. Each step is the time
 * since this controller last read the clock, measured on its own monotonic clock, so several
 * controllers do not add up, and time in which none could reach the database is never counted. A
 * step also carries the count of silent hosts, on which the brake stops the clock. */
#pragma once

#include "controller/background/changes.h"
#include "core/fleet.h"

/* Takes the reference to `introduction`, which every step carries: see fleet_timers.h. */
struct fleet_clock *fleet_clock_new(struct store *store, const struct fleet *fleet,
                                    struct changes *changes, const struct timing *timing,
                                    json_t *introduction);
void fleet_clock_free(struct fleet_clock *clock);

typedef void stepped_fn(void *caller);

/* Call it straight after a read of the fleet, and not again before `done`, which is called whether
 * or not the step got through. */
void fleet_clock_step(struct fleet_clock *clock, stepped_fn *done, void *caller);

bool fleet_clock_is_braked(const struct fleet_clock *clock);
