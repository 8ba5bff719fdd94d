/* `tenure-agent --leave`: takes this host out of the fleet, with the host's own token. It runs
 * beside the agent, which has to go on working while the sandboxes move:
 *
 *     1. Drain the host under the hold "leaving", and wait until no copy is left.
 *     2. Send the agent LEAVE_SIGNAL, and take its lock, or it would register the host again.
 *     3. Tell the controller, and delete the token that the host got by joining.
 *
 * Each step is safe to repeat. If the first does not end in time, the agent and the hold stay. */
#pragma once

#include "agent/options.h"

#include <glib.h>
#include <signal.h>

/* The agent stops on this as on SIGTERM, but with a status that its unit does not restart. */
enum { LEAVE_SIGNAL = SIGUSR1, EXIT_LEFT = 3 };

/* Gives the exit status, and sets the error unless that is success. */
int leave_fleet(const struct agent_options *options, GError **error);
