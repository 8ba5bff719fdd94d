/* When a main process is started again in place. The shim outlives agents, so it counts the exits
 * and times the delay. But it cannot know whether the copy is still wanted, so it never restarts
 * by itself.
 *
 *     init   kills what the main process left behind, reports the exit, and stays
 *     shim   counts it, waits out the delay, and reports restart_due
 *     agent  has the exit recorded and then, while its host may act, sends ORDER_RESTART
 *     shim   passes that on, unless it comes too late or the copy is frozen or ending
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { RESTART_FIRST_MS = 1000, RESTART_LONGEST_MS = 60000, RESTART_STEADY_MS = 60000 };

/* The policy is a request's `restart`, or NULL. */
bool restart_is_wanted(const char *policy, int exit_code);

/* Twice the last delay (0 if there was none), up to a limit. A steady run begins afresh. */
int64_t restart_delay_ms(int64_t last_delay_ms, int64_t ran_ms);

/* How many processes of that cgroup have been killed for want of memory; 0 if it is NULL. */
int64_t restart_count_oom_kills(const char *cgroup);
