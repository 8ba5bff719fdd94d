/* Joins this program's input, output, terminal and signals to an exec, over its WebSocket, until
 * the exec ends or is left. One loop serves all of them and blocks on none, so input still flows
 * while the output's reader is slow, and a signal gets through while both are stuck. */
#pragma once

#include "cli/invocation.h"
#include "cli/streams/terminal.h"
#include "cli/streams/ws_client.h"

struct attachment_options {
    const char *sandbox;
    bool passes_input;
    /* The exec is this program's own: it is given the signals, and without `passes_input` its input
     * is closed. Otherwise a signal only ends the attachment. */
    bool owns_exec;
    struct detach_keys detach_keys;
};

/* The row of --detach-keys, and its value. Quits if that is malformed. */
extern const struct flag detach_flags[];
struct detach_keys detach_keys_of(const struct invocation *invocation);

/* Needs signals_catch. Gives the server's last message, for exec_exit_status. If the attachment
 * ends otherwise, it says why and gives NULL, with the status to exit with. */
json_t *attachment_run(struct tenure_client *client, struct ws_client *ws,
                       const struct attachment_options *options, int *status);
