/* Hosts for the tests of the core. */
#pragma once

#include "core/fleet.h"

enum { NOW_MS = 1000000 };

/* Until the fleet is next asked anything, the test may change the host, and give it traits. */
static inline struct host *edit_host(struct fleet *fleet, struct host *host)
{
    traits_unref(host->traits);
    host->traits = traits_new();
    site_set_traits(&host->site, host->traits);
    return fleet_update(fleet, host->id);
}

/* Fresh and leased at NOW_MS, and empty. It is open to change, as above. */
static inline struct host *add_host(struct fleet *fleet, const char *id, int64_t cpus)
{
    struct host *host = fleet_update(fleet, id);
    host->total = (struct amounts){ cpus * 1000, cpus * 1024, 100 };
    host->heartbeat_at_ms = host->renewed_at_ms = NOW_MS;
    host->fresh_until_ms = NOW_MS + 30000;
    host->leased_until_ms = host->expires_at_ms = NOW_MS + 60000;
    host->term_open = host->should_renew = true;
    host->stale_noted = false;
    fleet_finish_read(fleet, NOW_MS, false);
    return edit_host(fleet, host);
}
