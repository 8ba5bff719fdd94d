/* Switches one host off with a program from Debian's fence-agents, and never waits for it. The
 * program is run twice: to switch off, and then to ask. Only the answer "off" to the second counts.
 *
 * It runs under timeout(1), so it is gone by its deadline even if this controller has died or been
 * paused. What it prints is never logged, since an agent quotes any option that it does not know.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "controller/power/fence_options.h"

struct fence_agent;

/* `deadline_ms` is on boottime_ms. Once it has passed nothing is run. */
struct fence_agent *fence_agent_start(const char *command, const struct fence_options *options,
                                      const char *host, const json_t *target, int64_t deadline_ms);

/* False while it is at work. After that *failure is NULL if the host was seen to be off, and
 * otherwise says why not, in words of our own that last as long as the agent. */
bool fence_agent_has_ended(struct fence_agent *agent, const char **failure);

/* Kills it, if it is at work. */
void fence_agent_free(struct fence_agent *agent);
