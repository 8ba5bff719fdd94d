#include "cli/streams/attachment.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/id.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/signals.h"

#define USUAL_DETACH_KEYS "ctrl-p,ctrl-q"

enum { INPUT_BYTES = 64 << 10, SIGNAL_TIMEOUT_MS = 2000, STALL_AFTER_SIGNAL_MS = 1000 };

const struct flag detach_flags[] = {
    { "detach-keys", FLAG_TEXT, "KEYS",
      "Leave it running at these keys, or none (default: " USUAL_DETACH_KEYS ")",
      .variable = "TENURE_DETACH_KEYS" },
    { NULL },
};

struct detach_keys detach_keys_of(const struct invocation *invocation)
{
    struct detach_keys keys;
    const char *text = flag_text(invocation, "detach-keys");
    if (!detach_keys_parse(text ? text : USUAL_DETACH_KEYS, &keys))
        quit(EXIT_MISUSE, "--detach-keys needs keys such as " USUAL_DETACH_KEYS ", or none");
    return keys;
}

struct attachment {
    struct attachment_options options;
    struct tenure_client *client;
    struct ws_client *ws;
    char *exec_id; /* once it has started */
    bool has_terminal, is_raw, reads_input, has_sent_input, has_asked_to_detach;
    int passed_signal; /* the last that asked it to end */

    struct ws_message *output; /* being written; its first byte is the descriptor */
    size_t write_max_bytes[STDERR_FILENO + 1];

    bool has_ended;
    json_t *last;
    int status;
};

static void end_with(struct attachment *attachment, int status)
{
    terminal_restore();
    attachment->has_ended = true;
    attachment->status = status;
}

static void send_control(struct attachment *attachment, const char *type, json_t *members)
{
    json_object_set_new(members, "type", json_string(type));
    ws_send_json(attachment->ws, members);
}

static void send_size(struct attachment *attachment)
{
    json_auto_t *size = terminal_size();
    if (attachment->has_terminal && json_object_size(size))
        send_control(attachment, "resize", json_incref(size));
}

/* From the exec */

static void take_start(struct attachment *attachment, const json_t *record)
{
    const char *id = field_text(record, "exec_id");
    attachment->exec_id = g_strdup(is_id(id) ? id : "unknown");
    attachment->has_terminal = field_flag(record, "tty");
    attachment->reads_input = attachment->options.passes_input;
    if (field_flag(record, "truncated"))
        complain("earlier output was dropped");
    attachment->is_raw = attachment->has_terminal && attachment->reads_input && terminal_make_raw();
    send_size(attachment);
    if (!attachment->reads_input && attachment->options.owns_exec)
        send_control(attachment, "stdin_end", json_object());
}

static void take_news(struct attachment *attachment, json_t *news)
{
    const char *type = text_or_empty(news, "type");
    if (g_str_equal(type, "started") && !attachment->exec_id) {
        take_start(attachment, news);
    } else if (g_str_equal(type, "exit") || g_str_equal(type, "error")) {
        end_with(attachment, EXIT_FAILURE);
        attachment->last = json_incref(news);
    } else if (g_str_equal(type, "detached")) {
        end_with(attachment, attachment->has_asked_to_detach ? EXIT_SUCCESS : EXIT_FAILURE);
        if (attachment->is_raw)
            fputc('\n', stderr);
        complain("%s; `tenure attach %s %s` goes back to it",
                 attachment->has_asked_to_detach ? "detached" : "another client has attached",
                 attachment->options.sandbox, attachment->exec_id ? attachment->exec_id : "EXEC");
    }
}

static void receive(struct attachment *attachment)
{
    struct ws_message *message = ws_receive(attachment->ws);
    if (message && message->size > 1 &&
        (message->bytes[0] == STDOUT_FILENO || message->bytes[0] == STDERR_FILENO)) {
        message->taken = 1;
        attachment->output = message;
        return;
    }
    if (message && message->json) {
        take_news(attachment, message->json);
    } else if (!message && ws_ending(attachment->ws)) {
        end_with(attachment, EXIT_FAILURE);
        g_autofree char *words =
            g_strdup_printf("no answer on how the program ended: %s", ws_ending(attachment->ws));
        attachment->last = json_pack("{ss}", "error", words);
    }
    ws_message_free(message);
}

/* Other processes share the descriptor, so it cannot be made non-blocking. But a pipe that poll
 * calls writable takes PIPE_BUF bytes without waiting. */
static size_t write_max_bytes(int fd)
{
    struct stat status;
    bool has_reader = fstat(fd, &status) < 0 || S_ISFIFO(status.st_mode) ||
                      S_ISSOCK(status.st_mode) || isatty(fd);
    return has_reader ? PIPE_BUF : SIZE_MAX;
}

static void write_some(struct attachment *attachment)
{
    struct ws_message *output = attachment->output;
    int fd = output->bytes[0];
    ssize_t done;
    do {
        done = write(fd, output->bytes + output->taken,
                     MIN(output->size - output->taken, attachment->write_max_bytes[fd]));
        output->taken += (size_t)MAX(done, 0);
    } while (done > 0 && output->taken < output->size &&
             poll(&(struct pollfd){ fd, POLLOUT }, 1, 0) > 0);

    if (done < 0 && errno != EAGAIN && errno != EINTR) {
        int cause = errno;
        terminal_restore();
        end_with(attachment, output_failure_status(cause));
    } else if (output->taken == output->size) {
        g_clear_pointer(&attachment->output, ws_message_free);
    }
}

/* To the exec */

static void send_input(struct attachment *attachment, const char *bytes, size_t size)
{
    g_autoptr(GString) message = g_string_new_len("\0", 1);
    if (attachment->is_raw)
        attachment->has_asked_to_detach =
            detach_keys_filter(&attachment->options.detach_keys, bytes, size, message);
    else
        g_string_append_len(message, bytes, (gssize)size);
    if (message->len > 1)
        ws_send_binary(attachment->ws, message->str, message->len);
    attachment->has_sent_input = true;
    if (attachment->has_asked_to_detach) {
        attachment->reads_input = false;
        send_control(attachment, "detach", json_object());
    }
}

static void read_input(struct attachment *attachment)
{
    static char bytes[INPUT_BYTES];
    ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);
    int cause = errno;
    if (got > 0) {
        send_input(attachment, bytes, (size_t)got);
    } else if (got < 0 && (cause == EAGAIN || cause == EINTR)) {
        return;
    } else if (attachment->is_raw) { /* which has no end but a hangup */
        end_with(attachment, EXIT_SIGNAL_BASE + SIGHUP);
    } else if (got < 0) { /* The program must not take what it has had for the whole. */
        end_with(attachment, EXIT_FAILURE);
        complain("cannot read the input: %s", strerror(cause));
    } else {
        attachment->reads_input = false;
        send_control(attachment, "stdin_end", json_object());
    }
}

/* On the WebSocket a signal would wait behind any input that the program has not read. */
static void pass_signal(struct attachment *attachment, int number)
{
    json_auto_t *body = json_pack("{ss}", "signal", sigabbrev_np(number));
    g_autofree char *path = exec_path(attachment->options.sandbox, attachment->exec_id, "/signal");
    struct tenure_request request = { "POST", path, body, .timeout_ms = SIGNAL_TIMEOUT_MS,
                                      .at_most_once = true };
    if (!attachment->has_sent_input || !tenure_client_call(attachment->client, &request, NULL))
        send_control(attachment, "signal", json_incref(body));
}

/* A program may ignore a signal, so the same one again ends the attachment. So does the first on a
 * raw terminal, where it cannot have come from the keyboard and is meant for this program. */
static void take_signal(struct attachment *attachment, int number)
{
    bool can_pass = attachment->exec_id && attachment->options.owns_exec;
    if (number == SIGWINCH) {
        send_size(attachment);
    } else if (!signal_asks_to_end(number)) {
        if (can_pass)
            pass_signal(attachment, number);
    } else if (!can_pass || attachment->is_raw || attachment->passed_signal == number) {
        end_with(attachment, EXIT_SIGNAL_BASE + number);
    } else {
        attachment->passed_signal = number;
        pass_signal(attachment, number);
    }
}

/* The loop */

enum { ON_SIGNALS, ON_SOCKET, ON_INPUT, ON_OUTPUT, ON_COUNT };

static void take_turn(struct attachment *attachment)
{
    const struct ws_message *output = attachment->output;
    struct pollfd watched[ON_COUNT] = {
        [ON_SIGNALS] = { signals_fd(), POLLIN },
        [ON_INPUT] = { -1, POLLIN },
        [ON_OUTPUT] = { output ? output->bytes[0] : -1, POLLOUT },
    };
    int timeout_ms;
    watched[ON_SOCKET] = ws_prepare_poll(attachment->ws, !output, &timeout_ms);
    if (attachment->reads_input && ws_has_room(attachment->ws))
        watched[ON_INPUT].fd = STDIN_FILENO;

    /* The exit status waits behind the output, so a reader that has stalled would outlast Ctrl-C.
     */
    bool is_impatient = output && attachment->passed_signal;
    if (poll(watched, ON_COUNT, is_impatient ? STALL_AFTER_SIGNAL_MS : timeout_ms) == 0 &&
        is_impatient)
        end_with(attachment, EXIT_SIGNAL_BASE + attachment->passed_signal);

    if (watched[ON_SIGNALS].revents)
        take_signal(attachment, signals_take());
    if (watched[ON_INPUT].revents && !attachment->has_ended)
        read_input(attachment);
    if (output && watched[ON_OUTPUT].revents && !attachment->has_ended)
        write_some(attachment);
    if (!attachment->output && !attachment->has_ended)
        receive(attachment);
}

json_t *attachment_run(struct tenure_client *client, struct ws_client *ws,
                       const struct attachment_options *options, int *status)
{
    struct attachment attachment = {
        .options = *options,
        .client = client,
        .ws = ws,
        .write_max_bytes = { 0, write_max_bytes(STDOUT_FILENO), write_max_bytes(STDERR_FILENO) },
    };
    signals_catch_also(SIGWINCH);
    signals_catch_also(SIGUSR1);
    signals_catch_also(SIGUSR2);
    while (!attachment.has_ended)
        take_turn(&attachment);
    ws_message_free(attachment.output);
    g_free(attachment.exec_id);
    *status = attachment.status;
    return attachment.last;
}
