/* tenure run, which runs a program in a fresh sandbox as if it were local. A main process has no
 * input or terminal, and its log keeps only the newest output, so the program is not made that.
 * This creates an idle sandbox, runs one exec in it, and deletes it, also after Ctrl-C. */
#include <stdlib.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/signals.h"
#include "cli/subcommands/exec.h"
#include "cli/subcommands/sandboxes.h"
#include "cli/subcommands/table.h"
#include "cli/subcommands/wait.h"

enum {
    TTL_MARGIN_SECONDS = 60,
    CREATE_LINGER_MS = 1000,
    DELETE_TIMEOUT_MS = 10000,
};

const struct flag run_flags[] = {
    { "id", FLAG_TEXT, "ID", "The id of its sandbox, by which to fetch kept files", "id" },
    { "interactive", FLAG_SWITCH, NULL, "Pass on standard input", .alias = "-i" },
    { "tty", FLAG_SWITCH, NULL, "Run it on a terminal" },
    { "workdir", FLAG_TEXT, "DIR", "Run it in this directory", .alias = "-w" },
    { "env", FLAG_PAIRS, "K=V", "A variable in its environment", "env", .alias = "-e" },
    { "timeout", FLAG_DURATION, "DURATION", "Kill it after this long (default and most: 1h)" },
    { NULL },
};

/* Creates the sandbox, and gives 0 once it runs. After Ctrl-C this waits a moment more for the
 * reply: a delete sent at once could overtake the create, find nothing, and leave the sandbox. */
static int start(struct invocation *invocation, const json_t *body, bool *may_exist)
{
    struct tenure_request request = { .path = "/v1/sandboxes",
                                      .json = body,
                                      .timeout_ms = CREATE_TIMEOUT_MS };
    for (int tries = 1;; tries++) {
        g_auto(Reply) reply =
            remote_call_until_signal(remote_client(invocation), &request, CREATE_LINGER_MS);
        bool exists = reply.status / 100 == 2, doubtful = create_is_in_doubt(&reply);
        *may_exist = *may_exist || exists || doubtful;
        if (exists && !interruption)
            return reply.status == 202 ? sandbox_await_turn(invocation, text_or_empty(body, "id"))
                                       : EXIT_SUCCESS;
        if (interruption || !doubtful || tries == CREATE_TRIES)
            return remote_failure_status(NULL, &reply);
    }
}

static void discard(struct tenure_client *client, const char *id)
{
    g_autofree char *path = sandbox_path(id, "");
    struct tenure_request request = { "DELETE", path, .timeout_ms = DELETE_TIMEOUT_MS };
    g_auto(Reply) reply = { 0 };
    if (!tenure_client_call(client, &request, &reply) && reply.status != 404)
        complain("sandbox %s is left until its TTL ends: %s", id, reply.error);
}

/* It waits for the end, which would cut a copy that had begun before it. */
static void tell_of_kept_files(struct tenure_client *client, const char *id)
{
    json_auto_t *sandbox = sandbox_await_end(client, id);
    if (sandbox && !json_object_get(sandbox, "files_kept_until"))
        complain("the files of sandbox %s could not be kept", id);
    else
        complain("its files are kept: tenure cp %s:PATH .", id);
}

int run_main(struct invocation *invocation)
{
    json_auto_t *body = sandbox_request(invocation);
    /* It has no detach keys, since the sandbox goes when this program does. */
    struct exec_order order = {
        .sandbox = text_or_empty(body, "id"),
        .arguments = operands_from(invocation, 0),
        .timeout_seconds = exec_bounded_timeout(invocation),
    };
    exec_check(invocation, order.arguments);
    /* The host ends it even if this program is killed. */
    json_object_set_new(body, "ttl_seconds",
                        json_integer(order.timeout_seconds + TTL_MARGIN_SECONDS));
    struct tenure_client *client = remote_client(invocation);
    signals_catch();

    bool may_exist = false;
    int status = start(invocation, body, &may_exist);
    bool has_run = status == EXIT_SUCCESS;
    if (has_run)
        status = exec_program(invocation, &order);
    if (may_exist)
        discard(client, order.sandbox);
    if (has_run && flag_given(invocation, "keep-files"))
        tell_of_kept_files(client, order.sandbox);
    return status;
}
