/* wait.c waits for a sandbox: for its end in `tenure wait`, and for its turn in the queue in
 * `tenure run` and `logs -f`. Either may take hours, so both go on through a restart of the
 * controller. */
#pragma once

#include "cli/invocation.h"

/* Waits until a sandbox that was answered 202 runs, and says on standard error what it waits for.
 * Gives 0 then, or else the status to exit with, having said why. Needs signals_catch. */
int sandbox_await_turn(struct invocation *invocation, const char *id);

/* The same for one whose log is wanted, so an end gives 0 too. It never gives up on an outage. */
int sandbox_await_log(struct invocation *invocation, const char *id);

/* Says on standard error what it waits for. False if it is not in the queue, or that is unknown. */
bool sandbox_tell_why_queued(struct invocation *invocation, const char *id);
