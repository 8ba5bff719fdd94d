/* What the controller does once a tick, with no request to prompt it: read the fleet, step the
 * fleet clock, record silences, reclaim, and keep history. Every controller does all of it. */
#pragma once

#include "controller/controller.h"

struct housekeeping *housekeeping_new(struct controller *controller);

/* Ticks now, and from now on. */
void housekeeping_start(struct housekeeping *housekeeping);

/* Runs an extra tick, after an operator has made something due. */
void housekeeping_hurry(struct housekeeping *housekeeping);

/* NULL if the database has lately taken a tick's write, and has not failed since. Otherwise the
 * refusal that says why not. */
const char *housekeeping_trouble(const struct housekeeping *housekeeping);
bool housekeeping_is_braked(const struct housekeeping *housekeeping);

void housekeeping_free(struct housekeeping *housekeeping);
