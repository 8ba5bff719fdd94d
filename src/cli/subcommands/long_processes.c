/* tenure ps, attach and kill, for the execs that a sandbox keeps a record of. `tenure exec -d`
 * starts one, and `tenure logs` prints its recent output. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/signals.h"
#include "cli/streams/attachment.h"
#include "cli/subcommands/exec.h"
#include "cli/subcommands/table.h"

const struct flag attach_flags[] = {
    { "interactive", FLAG_SWITCH, NULL, "Pass on standard input, even if it is not a terminal",
      .alias = "-i" },
    { NULL },
};

const struct flag kill_flags[] = {
    { "signal", FLAG_TEXT, "NAME", "The signal, such as INT or KILL (default: TERM)",
      .alias = "-s" },
    { "forget", FLAG_SWITCH, NULL, "Kill it, and drop its record and its output" },
    { NULL },
};

static char *cell_state(const json_t *exec, const char *field)
{
    if (field_flag(exec, field))
        return g_strdup(field_flag(exec, "attached") ? "attached" : "running");
    if (field_flag(exec, "timed_out"))
        return g_strdup("timed out");
    return g_strdup_printf("exited %" JSON_INTEGER_FORMAT, field_integer(exec, "exit_code"));
}

int ps_main(struct invocation *invocation)
{
    static const struct column columns[] = {
        { "EXEC", "exec_id" },
        { "PID", "pid" },
        { "STATE", "running", cell_state },
        { "TTY", "tty" },
        { "STARTED", "started_at", cell_ago },
        { "COMMAND", "cmd" },
        { NULL },
    };
    g_autofree char *path = sandbox_path(operand(invocation, 0), "/execs");
    json_auto_t *page = remote_ask_stream(invocation, "ps", "GET", path, NULL);
    print_listing(invocation->json, columns, json_object_get(page, "items"));
    return EXIT_SUCCESS;
}

int attach_main(struct invocation *invocation)
{
    if (invocation->json)
        quit(EXIT_MISUSE, "attach has no --json; `tenure logs --json SANDBOX EXEC` has");
    struct attachment_options options = {
        .sandbox = operand(invocation, 0),
        .passes_input = flag_given(invocation, "interactive") || isatty(STDIN_FILENO),
        .detach_keys = detach_keys_of(invocation),
    };
    g_autofree char *path = exec_path(options.sandbox, operand(invocation, 1), "/attach");
    struct tenure_client *client = remote_client(invocation);
    signals_catch();

    g_auto(Reply) refusal = { 0 };
    g_autoptr(WsClient) ws = ws_open(client, path, &refusal);
    if (!ws)
        return remote_failure_status("attach", &refusal);
    int status;
    json_auto_t *last = attachment_run(client, ws, &options, &status);
    return last ? exec_exit_status(client, options.sandbox, last) : status;
}

/* From "int", "SIGINT" or "2". The controller knows which of them may be sent. */
static json_t *signal_request(const char *typed)
{
    guint64 number;
    g_autofree char *upper = g_ascii_strup(typed, -1);
    const char *name = g_ascii_string_to_unsigned(typed, 10, 1, NSIG, &number, NULL)
                           ? sigabbrev_np((int)number)
                           : upper + (g_str_has_prefix(upper, "SIG") ? strlen("SIG") : 0);
    return json_pack("{ss}", "signal", name ? name : typed);
}

int kill_main(struct invocation *invocation)
{
    const char *sandbox = operand(invocation, 0), *id = operand(invocation, 1);
    const char *typed = flag_text(invocation, "signal");
    bool forgets = flag_given(invocation, "forget");
    if (forgets && typed)
        quit(EXIT_MISUSE, "give --signal or --forget, not both");
    g_autofree char *path = exec_path(sandbox, id, forgets ? "" : "/signal");
    json_auto_t *body = forgets ? NULL : signal_request(typed ? typed : "TERM");
    json_auto_t *done =
        remote_ask_stream(invocation, "kill", forgets ? "DELETE" : "POST", path, body);
    if (invocation->json)
        print_json(done);
    return EXIT_SUCCESS;
}
