/* Ends transactions that a controller has abandoned halfway, this one included, since their locks
 * would keep hosts from renewing anywhere. See end_abandoned.sql. It has a timer of its own, apart
 * from the tick, because such locks may be the very thing that stops a tick or the schema's
 * upgrade. */
#pragma once

#include "store/store.h"

struct janitor *janitor_start(struct event_base *base, struct store *store,
                              const struct timing *timing);
void janitor_free(struct janitor *janitor);
