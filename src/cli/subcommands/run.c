/* tenure run and exec, which run a program in a sandbox as if it were local. A sandbox's log
 * mixes standard output and error, so `run` does not make the program the main process. It
 * creates an idle sandbox, streams one exec in it, and deletes it, also after Ctrl-C. That keeps
 * the two streams apart and byte for byte. */
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/event_stream.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/sandboxes.h"
#include "cli/subcommands/table.h"
#include "cli/views.h"

#define TIMEOUT_HELP "Kill the program after this long (default and most: 1h)"

enum {
    TIMEOUT_MAX_SECONDS = 3600,
    MARGIN_SECONDS = 60,
    SIGNAL_CHECK_MS = 100,
    CREATE_LINGER_MS = 1000,
    DELETE_TIMEOUT_MS = 10000,
    END_REPORT_MS = 1000,
    END_CHECK_MS = 50,
    EXIT_SIGNAL_BASE = 128,
};

const struct flag run_flags[] = {
    { "env", FLAG_PAIRS, "K=V", "A variable in its environment", "env", .alias = "-e" },
    { "timeout", FLAG_DURATION, "DURATION", TIMEOUT_HELP },
    { NULL },
};

const struct flag exec_flags[] = {
    { "timeout", FLAG_DURATION, "DURATION", TIMEOUT_HELP },
    { NULL },
};

static volatile sig_atomic_t interruption;

static void note_signal(int number)
{
    interruption = number;
}

/* Without SA_RESTART, so that a write to a reader that has stalled is interrupted too. */
static void catch_signals(void)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (numbers[i] != SIGHUP || before.sa_handler != SIG_IGN) /* nohup */
            sigaction(numbers[i], &(struct sigaction){ .sa_handler = note_signal }, NULL);
    }
}

struct exchange {
    struct event_stream events; /* first: event_stream_feed is given the whole exchange */
    struct tenure_reply reply;
    bool ended;
    json_t *outcome; /* the data of the stream's exit or error event */
    int write_error;
};

static void exchange_ended(void *context, const struct tenure_reply *reply)
{
    struct exchange *exchange = context;
    exchange->ended = true;
    exchange->reply = *reply;
    json_incref(reply->json);
}

static void exchange_clear(struct exchange *exchange)
{
    event_stream_clear(&exchange->events);
    tenure_reply_free(&exchange->reply);
    json_decref(exchange->outcome);
}

typedef struct exchange Exchange;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

/* Waits for the reply, but after a signal only for linger_ms more. True for a 2xx. */
static bool send_and_wait(struct tenure_client *client, struct tenure_request request,
                          struct exchange *exchange, int64_t linger_ms)
{
    request.done = exchange_ended;
    request.context = exchange;
    struct tenure_call *call = tenure_client_send(client, &request);
    if (!call)
        quit(EXIT_FAILURE, "out of memory");
    int64_t until_ms = INT64_MAX;
    while (!exchange->ended && !exchange->write_error && tenure_now_ms() < until_ms) {
        poll(&(struct pollfd){ tenure_client_fd(client), POLLIN }, 1, SIGNAL_CHECK_MS);
        tenure_client_step(client);
        if (interruption)
            until_ms = MIN(until_ms, tenure_now_ms() + linger_ms);
    }
    if (!exchange->ended)
        tenure_call_cancel(call);
    return exchange->reply.status / 100 == 2;
}

static void pass_chunk(struct exchange *exchange, int fd, const char *base64)
{
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(base64, &size);
    for (gsize done = 0; done < size && !interruption && !exchange->write_error;) {
        ssize_t written = write(fd, bytes + done, size - done);
        if (written >= 0)
            done += (gsize)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ fd, POLLOUT }, 1, SIGNAL_CHECK_MS);
        else if (errno != EINTR)
            exchange->write_error = errno;
    }
}

static void take_event(void *context, const char *name, json_t *data)
{
    struct exchange *exchange = context;
    if (strcmp(name, "stdout") == 0)
        pass_chunk(exchange, STDOUT_FILENO, text_or_empty(data, "chunk"));
    else if (strcmp(name, "stderr") == 0)
        pass_chunk(exchange, STDERR_FILENO, text_or_empty(data, "chunk"));
    else if (!exchange->outcome && (strcmp(name, "exit") == 0 || strcmp(name, "error") == 0))
        exchange->outcome = json_incref(data);
}

/* `exec` keeps the shell's own echo and the like from reading the arguments in their own way. */
static char *shell_line(char **arguments)
{
    GString *line = g_string_new("exec");
    for (char **argument = arguments; *argument; argument++) {
        g_autofree char *quoted = g_shell_quote(*argument);
        g_string_append_printf(line, " %s", quoted);
    }
    return g_string_free(line, FALSE);
}

static int timeout_seconds(const struct invocation *invocation)
{
    double seconds = flag_number(invocation, "timeout", TIMEOUT_MAX_SECONDS);
    if (seconds <= 0 || seconds > TIMEOUT_MAX_SECONDS)
        quit(EXIT_MISUSE, "--timeout must be above zero and at most 1h; for longer work, use "
                          "`tenure create`");
    return (int)ceil(seconds);
}

static int failure_status(const struct exchange *exchange)
{
    if (interruption)
        return EXIT_SIGNAL_BASE + interruption;
    if (exchange->write_error)
        complain("cannot write the output: %s", strerror(exchange->write_error));
    else
        remote_complain(NULL, &exchange->reply);
    return exchange->reply.status == 400 ? EXIT_MISUSE : EXIT_FAILURE;
}

static int exit_status(const json_t *outcome)
{
    if (!json_is_integer(json_object_get(outcome, "exit_code"))) {
        complain("%s", *text_or_empty(outcome, "error")
                           ? text_or_empty(outcome, "error")
                           : "the output ended with no exit status; the program may have run");
        return EXIT_FAILURE;
    }
    int status = (int)field_number(outcome, "exit_code");
    if (field_flag(outcome, "timed_out"))
        complain("the program was killed at its timeout");
    if (!field_flag(outcome, "truncated"))
        return status;
    complain("the output passed the limit and was cut short");
    return status ? status : EXIT_FAILURE;
}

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

/* Whether the program's end is what its sandbox's end would look like. */
static bool was_cut_off(const json_t *outcome)
{
    json_t *code = json_object_get(outcome, "exit_code");
    return !code || (json_integer_value(code) == EXIT_SIGNAL_BASE + SIGKILL &&
                     !field_flag(outcome, "timed_out"));
}

static int execute(struct invocation *invocation, const char *id, char **arguments)
{
    bool streamed = !invocation->json;
    int seconds = timeout_seconds(invocation);
    g_autofree char *line = shell_line(arguments);
    g_autofree char *path = sandbox_path(id, streamed ? "/exec/stream" : "/exec");
    json_auto_t *body = json_pack("{ss si ss*}", "cmd", line, "timeout_seconds", seconds,
                                  "encoding", streamed ? "base64" : NULL);
    struct tenure_request request = {
        .path = path,
        .json = body,
        .timeout_ms = 1000 * (streamed ? MARGIN_SECONDS : MARGIN_SECONDS + seconds),
        .at_most_once = true,
        .stream = streamed ? event_stream_feed : NULL,
    };
    g_auto(Exchange) exchange = { .events = { take_event, &exchange } };
    struct tenure_client *client = remote_client(invocation);
    if (!send_and_wait(client, request, &exchange, 0) || exchange.write_error || interruption) {
        int status = failure_status(&exchange);
        if (exchange.reply.status == 409 || exchange.reply.status >= 500)
            tell_end(client, id, 0);
        return status;
    }
    if (!streamed)
        print_json(exchange.reply.json);
    const json_t *outcome = streamed ? exchange.outcome : exchange.reply.json;
    int status = exit_status(outcome);
    if (was_cut_off(outcome))
        tell_end(client, id, END_REPORT_MS);
    return status;
}

int exec_main(struct invocation *invocation)
{
    require_text_arguments(operands_from(invocation, 1));
    catch_signals();
    return execute(invocation, operand(invocation, 0), operands_from(invocation, 1));
}

/* Creates the sandbox, and gives 0 once it runs. After Ctrl-C it waits a moment more for the reply:
 * a delete sent at once could overtake the create, find nothing, and leave the sandbox. */
static int start(struct tenure_client *client, const json_t *body, bool *may_exist)
{
    struct tenure_request request = { .path = "/v1/sandboxes",
                                      .json = body,
                                      .timeout_ms = CREATE_TIMEOUT_MS };
    for (int tries = 1;; tries++) {
        g_auto(Exchange) exchange = { 0 };
        bool running = send_and_wait(client, request, &exchange, CREATE_LINGER_MS);
        bool doubtful = create_is_in_doubt(&exchange.reply);
        *may_exist = *may_exist || running || doubtful;
        if (running && !interruption)
            return EXIT_SUCCESS;
        if (interruption || !doubtful || tries == CREATE_TRIES)
            return failure_status(&exchange);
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

int run_main(struct invocation *invocation)
{
    require_text_arguments(operands_from(invocation, 0));
    json_auto_t *body = sandbox_request(invocation);
    /* The host ends it even if this program is killed. */
    json_object_set_new(body, "ttl_seconds",
                        json_integer(timeout_seconds(invocation) + MARGIN_SECONDS));
    struct tenure_client *client = remote_client(invocation);
    catch_signals();

    bool may_exist = false;
    int status = start(client, body, &may_exist);
    if (status == EXIT_SUCCESS)
        status = execute(invocation, text_or_empty(body, "id"), operands_from(invocation, 0));
    if (may_exist)
        discard(client, text_or_empty(body, "id"));
    return status;
}
