/* Heartbeats, from a thread and a connection of their own, so that neither a sandbox nor a renewal
 * can delay them. */
#pragma once

#include "agent/link/link.h"

struct resource_totals {
    int64_t millicpu, memory_mb, net_slots;
};

/* One sample. Managed is the part of used that is in the work list of that term. */
struct usage {
    struct resource_totals used, managed;
    int64_t term;
};

struct heartbeat;

/* Takes the client, which nothing else may use, and sends the first at once. Uses the uplink only
 * for its names and its leaser. The offer is copied. */
struct heartbeat *heartbeat_start(const struct controller_link *link, struct tenure_client *client,
                                  const json_t *offer, const struct usage *usage);

/* These send one early if the controller's picture of the host would otherwise be wrong. */
void heartbeat_set_offer(struct heartbeat *heartbeat, const json_t *offer);
void heartbeat_set_usage(struct heartbeat *heartbeat, const struct usage *usage);

void heartbeat_stop(struct heartbeat *heartbeat);
