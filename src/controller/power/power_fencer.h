/* A `confirmed` sandbox waits until its silent host is known to be off. This counts those that wait
 * and, given a --fence-command, switches their hosts off.
 *
 * Every controller proposes, and the database gives each attempt to one of them, which runs the
 * fence agent and reports back. If that one dies, the attempt runs out, and any other records the
 * failure. */
#pragma once

#include "controller/status/counters.h"
#include "store/store.h"

struct config;

struct power_fencer *power_fencer_new(struct store *store, const struct config *config,
                                      struct counters *counters);

/* Once a tick, after the fleet clock has been stepped. */
void power_fencer_run(struct power_fencer *fencer);

/* Begins nothing further, and ends its attempts. */
void power_fencer_stop(struct power_fencer *fencer);

/* Only once the store has been closed. */
void power_fencer_free(struct power_fencer *fencer);
