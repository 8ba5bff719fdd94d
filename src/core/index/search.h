/* Finding hosts that can take a demand, with the index (host_index.h). */
#pragma once

#include "core/host.h"

struct host_index;

/* The available host with the best score other than `avoid`, or NULL. `now_ms` is not before the
 * time of the read. */
struct host *host_index_pick(struct host_index *index, const struct demand *demand,
                             const struct host *avoid, int64_t now_ms);

/* Whether any host but `avoid` is eligible. */
bool host_index_has_eligible(struct host_index *index, const struct demand *demand,
                             const struct host *avoid);

/* Adds to the list, until it has `limit`, other hosts than `avoid` for which host_could_hold. */
void host_index_list_able(struct host_index *index, const struct demand *demand,
                          const struct host *avoid, GPtrArray *hosts, unsigned limit);

/* How many branches and hosts all questions have looked at. */
uint64_t host_index_steps(const struct host_index *index);
