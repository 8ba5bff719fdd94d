/* When most hosts fall silent together, the fault is more likely ours than theirs. This is the
 * count on which the brake then stops the fleet clock, so that none of them is reclaimed. */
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
