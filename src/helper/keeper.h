/* An exec's keeper: the process that starts it, holds its pipes or its terminal, and remembers its
 * recent output. It lives inside the sandbox, apart from any stream, which is how an exec outlasts
 * the agent and the controller. A stream that is attached is its viewer, and it has one at most.
 *
 * A helper reaches a keeper on a SOCK_SEQPACKET socket, and sends its request with its own two
 * descriptors. The keeper then answers on the stream itself, and hangs up when that is over.
 * Keepers outlive upgrades, so a later helper must speak this too. */
#pragma once

#include "helper/helper.h"

enum { KEEPER_REQUEST_MAX_BYTES = 4096 };

/* `listener` is its socket and `path` the name of that, or -1 and NULL for an exec with no id.
 * `tether` closes when the first stream's helper has gone. whole_input is as for process_start. */
_Noreturn void keeper_run(json_t *request, int listener, const char *path, int tether,
                          int whole_input);
