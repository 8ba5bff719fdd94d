/* What the controller does once a tick, with no request to prompt it: read the fleet, step the
 * fleet clock, record silences, reclaim, and keep history. Every controller does all of it. */
#pragma once

#include "controller/controller.h"

struct housekeeping *housekeeping_new(struct controller *controller);

/* Ticks now, and from now on. */
void housekeeping_start(struct housekeeping *housekeeping);

/* Runs an extra tick, after an operator has made something due. */
void housekeeping_hurry(struct housekeeping *housekeeping);

/* Whether the database has lately taken the fleet clock's write, and has not failed since. */
bool housekeeping_is_ready(const struct housekeeping *housekeeping);
bool housekeeping_is_braked(const struct housekeeping *housekeeping);

void housekeeping_free(struct housekeeping *housekeeping);
