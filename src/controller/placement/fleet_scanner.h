/* Walks the whole snapshot for a request, such as the status page's list, without keeping the loop
 * from renewals and heartbeats. A scan takes a slice of hosts at a time, and scans take turns, with
 * a rest after each slice. However many are asked for, they get the same small share of the loop,
 * so it is whoever asks for many that waits. */
#pragma once

#include <event2/event.h>

#include "core/fleet.h"
#include "store/refusal.h"

/* `visit` is called for each host, and then `done`, with REFUSAL_NONE if none was left out. The
 * snapshot may be read again between two slices, so whatever keeps a host must take a reference. */
struct fleet_scan {
    void (*visit)(void *caller, struct host *host);
    void (*done)(void *caller, enum refusal refusal);
    void *caller;
    unsigned next_host;
};

struct fleet_scanner *fleet_scanner_new(struct event_base *base, const struct fleet *fleet);

/* A fleet of one slice is scanned before this returns. */
void fleet_scanner_start(struct fleet_scanner *scanner, struct fleet_scan scan);

/* Scans that are left end with REFUSAL_STOPPING. */
void fleet_scanner_stop(struct fleet_scanner *scanner);
void fleet_scanner_free(struct fleet_scanner *scanner);
