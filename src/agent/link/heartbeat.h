/* Heartbeats tell the controller that this host is alive, what it offers and what it uses. A
 * host whose heartbeats are late gets no new work, so they have a thread of their own, which
 * neither a sandbox nor a renewal can delay. It borrows the leaser's connection if that is free,
 * and otherwise dials. The event loop hands that thread the latest offer and usage, and the thread
 * sends them once an interval. */
#pragma once

#include "agent/link/link.h"

struct resource_totals {
    int64_t millicpu, memory_mb, disk_mb, net_slots;
};

/* What the live copies take up. `managed` is the part of `used` that the work list of `term` names.
 * The controller has reserved that part already, and must not count it twice. */
struct usage {
    struct resource_totals used, managed;
    int64_t term;
};

struct heartbeat;

/* Takes the client, which nothing else may use, and sends the first at once. Uses the link only
 * for its names and its leaser, which must not have started. The offer is copied. */
struct heartbeat *heartbeat_start(const struct controller_link *link, struct tenure_client *client,
                                  const json_t *offer, const struct usage *usage);

/* These send one early if the controller's picture of the host would otherwise be wrong. */
void heartbeat_set_offer(struct heartbeat *heartbeat, const json_t *offer);
void heartbeat_set_usage(struct heartbeat *heartbeat, const struct usage *usage);
void heartbeat_set_token(struct heartbeat *heartbeat, const char *token);

void heartbeat_stop(struct heartbeat *heartbeat);
