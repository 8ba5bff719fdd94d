/* tenure exec. A program runs over a WebSocket, which carries its input, terminal and signals too.
 * Where there is none to be had, as on a host or a controller of Tenure 0.1.0, a plain program runs
 * by plain HTTP instead, and one that needs more is refused with the name of its flag. */
#include "cli/subcommands/exec.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/api_limits.h"
#include "cli/event_stream.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/signals.h"
#include "cli/streams/attachment.h"
#include "cli/streams/http_stream.h"
#include "cli/subcommands/sandboxes.h"
#include "cli/subcommands/table.h"
#include "cli/views.h"

enum { MARGIN_SECONDS = 60, END_REPORT_MS = 1000, END_CHECK_MS = 50 };

const struct flag exec_flags[] = {
    { "interactive", FLAG_SWITCH, NULL, "Pass on standard input", .alias = "-i" },
    { "tty", FLAG_SWITCH, NULL, "Run it on a terminal", .alias = "-t" },
    { "workdir", FLAG_TEXT, "DIR", "Run it in this directory", .alias = "-w" },
    { "env", FLAG_PAIRS, "K=V", "A variable in its environment", .alias = "-e" },
    { "detach", FLAG_SWITCH, NULL, "Leave it running, and print its id", .alias = "-d" },
    { "timeout", FLAG_DURATION, "DURATION",
      "Kill it after this long (default and most: 1h, but none with -i, -t or -d)" },
    { NULL },
};

/* How it ended */

/* Says why the sandbox ended, if it has. Its host reports that apart from the program's result, and
 * perhaps a moment later, so this keeps looking for wait_ms. */
static void tell_end(struct tenure_client *client, const char *id, int64_t wait_ms)
{
    g_autofree char *path = sandbox_path(id, "");
    struct tenure_request request = { .path = path, .timeout_ms = END_REPORT_MS };
    for (int64_t until_ms = tenure_now_ms() + wait_ms;; g_usleep(END_CHECK_MS * 1000)) {
        g_auto(Reply) reply = { 0 };
        if (interruption || !tenure_client_call(client, &request, &reply))
            return;
        const char *reason = text_or_empty(reply.json, "end_reason");
        if (*reason)
            complain("sandbox %s ended because %s (%s)", id, end_reason_words(reason), reason);
        if (*reason || tenure_now_ms() >= until_ms)
            return;
    }
}

int exec_exit_status(struct tenure_client *client, const char *sandbox, const json_t *outcome)
{
    const char *error = text_or_empty(outcome, "error"), *code = text_or_empty(outcome, "code");
    if (!json_is_integer(json_object_get(outcome, "exit_code"))) {
        complain("%s",
                 *error ? error : "the output ended with no exit status; the program may have run");
        if (g_str_equal(code, "bad_message") || g_str_equal(code, "bad_path"))
            return EXIT_MISUSE;
        tell_end(client, sandbox, END_REPORT_MS);
        return EXIT_FAILURE;
    }
    int status = (int)field_integer(outcome, "exit_code");
    if (field_flag(outcome, "timed_out"))
        complain("the program was killed at its timeout");
    else if (status == EXIT_SIGNAL_BASE + SIGKILL)
        tell_end(client, sandbox, END_REPORT_MS);
    if (!field_flag(outcome, "truncated"))
        return status;
    complain("the output passed the limit and was cut short");
    return status ? status : EXIT_FAILURE;
}

/* The request */

/* The first of the flags given that needs streams, or NULL. */
static const char *flag_needing_streams(const struct invocation *invocation,
                                        const struct exec_order *order)
{
    static const char *const flags[] = { "--detach", "--tty", "--interactive", "--workdir" };
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (flag_given(invocation, flags[i] + strlen("--")))
            return flags[i];
    }
    return order->env ? "--env" : NULL;
}

static int refusal_status(struct invocation *invocation, const struct exec_order *order,
                          const struct tenure_reply *reply)
{
    int status = remote_failure_status(flag_needing_streams(invocation, order), reply);
    if (reply->status == 409 || reply->status >= 500)
        tell_end(remote_client(invocation), order->sandbox, 0);
    return status;
}

/* `exec` keeps the shell's own echo and the like from reading the arguments in their own way. */
static json_t *shell_line(char **arguments)
{
    g_autoptr(GString) line = g_string_new("exec");
    for (char **argument = arguments; *argument; argument++) {
        g_autofree char *quoted = g_shell_quote(*argument);
        g_string_append_printf(line, " %s", quoted);
    }
    return json_string(line->str);
}

/* It has no field that was not asked for, since a released controller refuses those. */
static json_t *request_body(const struct invocation *invocation, const struct exec_order *order,
                            json_t *command)
{
    return json_pack("{so ss* sO* sO* so*}", "cmd", command, "cwd",
                     flag_text(invocation, "workdir"), "env", order->env, "tty",
                     json_object_get(invocation->flags, "tty"), "timeout_seconds",
                     order->timeout_seconds ? json_integer(order->timeout_seconds) : NULL);
}

/* By plain HTTP */

struct event_reader {
    json_t *outcome; /* the data of the exit or error event */
    int write_error;
};

static void take_event(void *context, const char *name, json_t *data)
{
    struct event_reader *reader = context;
    bool is_stdout = g_str_equal(name, "stdout");
    if ((is_stdout || g_str_equal(name, "stderr")) && !reader->write_error) {
        gsize size;
        g_autofree guchar *bytes = g_base64_decode(text_or_empty(data, "chunk"), &size);
        if (!write_output(is_stdout ? STDOUT_FILENO : STDERR_FILENO, bytes, size))
            reader->write_error = errno;
    } else if (!reader->outcome && (g_str_equal(name, "exit") || g_str_equal(name, "error"))) {
        reader->outcome = json_incref(data);
    }
}

static void post(struct invocation *invocation, const struct exec_order *order, const json_t *body,
                 bool wants_events, struct http_stream *stream)
{
    g_autofree char *path = sandbox_path(order->sandbox, wants_events ? "/exec/stream" : "/exec");
    int64_t seconds = MARGIN_SECONDS + (wants_events ? 0 : (int64_t)order->timeout_seconds);
    struct tenure_request request = {
        .path = path, .json = body, .timeout_ms = 1000 * seconds, .raw = wants_events
    };
    http_stream_open(stream, remote_client(invocation), &request);
}

static int run_with_events(struct invocation *invocation, const struct exec_order *order)
{
    json_auto_t *body = request_body(invocation, order, shell_line(order->arguments));
    json_object_set_new(body, "encoding", json_string("base64"));
    g_auto(HttpStream) stream = { 0 };
    post(invocation, order, body, true, &stream);

    struct event_reader reader = { 0 };
    struct event_stream events = { take_event, &reader };
    const void *bytes;
    ssize_t size = 0;
    while (!reader.write_error && (size = http_stream_read(&stream, &bytes)) > 0)
        event_stream_feed(&events, bytes, (size_t)size);
    event_stream_clear(&events);
    json_auto_t *outcome = reader.outcome;
    if (reader.write_error)
        return output_failure_status(reader.write_error);
    if (size < 0)
        return refusal_status(invocation, order, &stream.reply);
    return exec_exit_status(remote_client(invocation), order->sandbox, outcome);
}

static int run_gathered(struct invocation *invocation, const struct exec_order *order)
{
    json_auto_t *body = request_body(invocation, order, shell_line(order->arguments));
    g_auto(HttpStream) stream = { 0 };
    post(invocation, order, body, false, &stream);
    if (!http_stream_finish(&stream))
        return refusal_status(invocation, order, &stream.reply);
    print_json(stream.reply.json);
    return exec_exit_status(remote_client(invocation), order->sandbox, stream.reply.json);
}

enum { EXIT_NOT_FOUND = 127 };

/* Its input stays open only if somebody is expected to attach and use it. */
static int run_detached(struct invocation *invocation, const struct exec_order *order)
{
    json_auto_t *body = request_body(invocation, order, word_list(order->arguments));
    json_object_set_new(body, "detach", json_true());
    if (!flag_given(invocation, "interactive") && !flag_given(invocation, "tty"))
        json_object_set_new(body, "stdin", json_string(""));
    g_auto(HttpStream) stream = { 0 };
    post(invocation, order, body, false, &stream);
    if (!http_stream_finish(&stream))
        return refusal_status(invocation, order, &stream.reply);
    /* The first record has an exit code only if the program could not be run. */
    int status = (int)field_integer(stream.reply.json, "exit_code");
    if (status)
        complain("cannot run %s: %s", order->arguments[0],
                 status == EXIT_NOT_FOUND ? "it was not found" : "it cannot be executed");
    if (invocation->json)
        print_json(stream.reply.json);
    else if (!status)
        say("%s", text_or_empty(stream.reply.json, "exec_id"));
    return status;
}

/* Over a WebSocket */

static int run_attached(struct invocation *invocation, const struct exec_order *order)
{
    struct tenure_client *client = remote_client(invocation);
    g_autofree char *path = sandbox_path(order->sandbox, "/exec");
    g_auto(Reply) refusal = { 0 };
    g_autoptr(WsClient) ws = ws_open(client, path, &refusal);
    if (!ws && refusal_lacks_streams(&refusal) && !flag_needing_streams(invocation, order))
        return run_with_events(invocation, order);
    if (!ws)
        return refusal_status(invocation, order, &refusal);

    json_t *request = request_body(invocation, order, word_list(order->arguments));
    if (flag_given(invocation, "tty"))
        json_object_update_new(request, terminal_size());
    ws_send_json(ws, request);
    struct attachment_options options = {
        .sandbox = order->sandbox,
        .passes_input = flag_given(invocation, "interactive"),
        .owns_exec = true,
        .detach_keys = order->detach_keys,
    };
    int status;
    json_auto_t *last = attachment_run(client, ws, &options, &status);
    /* Nothing has run then: the sandbox has no place for the record that such an exec needs. */
    if (g_str_equal(text_or_empty(last, "code"), "unsupported") &&
        !flag_needing_streams(invocation, order))
        return run_with_events(invocation, order);
    return last ? exec_exit_status(client, order->sandbox, last) : status;
}

int exec_program(struct invocation *invocation, const struct exec_order *order)
{
    if (flag_given(invocation, "detach"))
        return run_detached(invocation, order);
    return invocation->json ? run_gathered(invocation, order) : run_attached(invocation, order);
}

/* The flags */

void exec_check(const struct invocation *invocation, char **arguments)
{
    require_text_arguments(arguments);
    if (invocation->json && flag_given(invocation, "interactive") &&
        !flag_given(invocation, "detach"))
        quit(EXIT_MISUSE, "give --interactive or --json, not both");
}

int exec_bounded_timeout(const struct invocation *invocation)
{
    double seconds = flag_number(invocation, "timeout", EXEC_TIMEOUT_MAX_SECONDS);
    if (seconds <= 0 || seconds > EXEC_TIMEOUT_MAX_SECONDS)
        quit(EXIT_MISUSE, "--timeout must be above zero and at most 1h; for longer work, use "
                          "`tenure create` or `tenure exec --detach`");
    return (int)ceil(seconds);
}

static int timeout_seconds(const struct invocation *invocation)
{
    bool is_unbounded = flag_given(invocation, "detach") || flag_given(invocation, "interactive") ||
                        (flag_given(invocation, "tty") && !invocation->json);
    if (!is_unbounded || flag_number(invocation, "timeout", 1) <= 0)
        return exec_bounded_timeout(invocation);
    return (int)ceil(MIN(flag_number(invocation, "timeout", 0), INT_MAX));
}

int exec_main(struct invocation *invocation)
{
    struct exec_order order = {
        .sandbox = operand(invocation, 0),
        .arguments = operands_from(invocation, 1),
        .env = json_object_get(invocation->flags, "env"),
        .timeout_seconds = timeout_seconds(invocation),
        .detach_keys = detach_keys_of(invocation),
    };
    exec_check(invocation, order.arguments);
    signals_catch();
    return exec_program(invocation, &order);
}
