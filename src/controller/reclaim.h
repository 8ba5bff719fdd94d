/* Deals with sandboxes whose host is silent, replaced, slow to claim or being emptied. It only
 * proposes: each statement rechecks the condition under the lease lock, so a decision that has
 * gone stale touches no row. */
#pragma once

#include "controller/controller.h"

struct reclaim {
    struct controller *controller;
    size_t pending;     /* answers that the present pass awaits */
    unsigned next_host; /* where the next pass starts looking */
    bool found_more;    /* this pass has made more due */
};

/* Starts a pass, straight after a read of the fleet, unless the last one is still under way. */
void reclaim_run(struct reclaim *reclaim);
