/* Deals with sandboxes whose host is silent, has rebooted, is slow to claim, or is being emptied.
 * Each pass asks the database what is due, and then proposes one step for each. It only proposes:
 * each statement checks the condition again under the lease lock, so a decision that has gone stale
 * touches no row. */
#pragma once

#include "controller/placement/placer.h"

/* `hosts_per_second` is the limit on reclaiming hosts. */
struct reclaim *reclaim_new(struct store *store, struct queue *queue, struct placer *placer,
                            const struct timing *timing, double hosts_per_second,
                            struct counters *counters);

/* Starts a pass, straight after a read of the fleet, unless the last one is still under way. */
void reclaim_run(struct reclaim *reclaim);

/* No further pass is begun. */
void reclaim_stop(struct reclaim *reclaim);
void reclaim_free(struct reclaim *reclaim);
