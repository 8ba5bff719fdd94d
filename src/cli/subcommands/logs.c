/* tenure logs: the output of a sandbox's main process, or the recent output of one of its execs. A
 * follower counts the bytes that it has printed, so after a cut it goes on from exactly there. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/streams/http_stream.h"
#include "cli/subcommands/table.h"
#include "cli/subcommands/wait.h"

enum { RETRY_SOON_MS = 100, RETRY_AT_LEAST_EVERY_MS = 2000 };

const struct flag logs_flags[] = {
    { "follow", FLAG_SWITCH, NULL, "Wait for it to start, and go on until it ends", "follow",
      .alias = "-f" },
    { "stream", FLAG_TEXT, "stdout|stderr", "Only this one (default: both)", "stream" },
    { NULL },
};

static void print_bytes(int fd, const void *bytes, size_t size)
{
    if (!write_output(fd, bytes, size))
        _exit(output_failure_status(errno));
}

static bool wants(const struct invocation *invocation, const char *stream)
{
    const char *asked = flag_text(invocation, "stream");
    return !asked || g_str_equal(asked, "both") || g_str_equal(asked, stream);
}

static bool wants_both(const struct invocation *invocation)
{
    return wants(invocation, "stdout") && wants(invocation, "stderr");
}

static void open_log(struct invocation *invocation, struct http_stream *stream, int64_t offset)
{
    bool follows = flag_given(invocation, "follow");
    json_auto_t *query = flag_fields(invocation);
    if (follows)
        json_object_set_new(query, "offset", json_integer(offset));
    g_autofree char *route = sandbox_path(operand(invocation, 0), "/logs");
    g_autofree char *path = query_path(route, query);
    struct tenure_request request = { .path = path,
                                      .timeout_ms = follows ? 0 : HOST_ANSWER_TIMEOUT_MS,
                                      .raw = true };
    http_stream_open(stream, remote_client(invocation), &request);
}

/* The log so far */

static int print_log(struct invocation *invocation)
{
    g_auto(HttpStream) stream = { 0 };
    g_autoptr(GString) whole = g_string_new(NULL);
    open_log(invocation, &stream, 0);
    /* A reply that tells no offset came without a stream, and has both whichever was asked for. */
    if (http_stream_await(&stream) && !wants_both(invocation) &&
        http_stream_number(&stream, "Tenure-Offset", 10) < 0)
        quit(EXIT_FAILURE, "--stream needs streams, which this sandbox or its controller lacks");

    const void *bytes;
    ssize_t size;
    while ((size = http_stream_read(&stream, &bytes)) > 0) {
        if (invocation->json)
            g_string_append_len(whole, bytes, size);
        else
            print_bytes(STDOUT_FILENO, bytes, (size_t)size);
    }
    if (size < 0)
        return remote_failure_status(NULL, &stream.reply);
    if (invocation->json) {
        g_autofree char *text = g_utf8_make_valid(whole->str, (gssize)whole->len);
        json_auto_t *logs = json_pack("{ss}", "logs", text);
        print_json(logs);
    }
    return EXIT_SUCCESS;
}

/* Following */

struct log_follower {
    int64_t offset, fencing_token;
    bool has_begun, has_waited;
    int retry_ms; /* 0 unless it is cut off */
};

/* Each copy of a sandbox has a log of its own, in which the old offset means nothing. */
static bool is_of_another_copy(const struct log_follower *follower, struct http_stream *stream)
{
    if (follower->offset == 0)
        return false;
    if (!http_stream_await(stream))
        return g_str_equal(stream->reply.code, "bad_range");
    return http_stream_number(stream, "Tenure-Fencing-Token", 10) != follower->fencing_token;
}

static void print_until_cut(struct log_follower *follower, struct http_stream *stream)
{
    int64_t start = http_stream_number(stream, "Tenure-Offset", 10);
    if (start > follower->offset)
        complain("%" G_GINT64_FORMAT " bytes of earlier output were dropped",
                 start - follower->offset);
    *follower =
        (struct log_follower){ MAX(start, follower->offset),
                               http_stream_number(stream, "Tenure-Fencing-Token", 10), true };
    const void *bytes;
    for (ssize_t size; (size = http_stream_read(stream, &bytes)) > 0; follower->offset += size)
        print_bytes(STDOUT_FILENO, bytes, (size_t)size);
}

static int follow_log(struct invocation *invocation)
{
    for (struct log_follower follower = { 0 };;) {
        g_auto(HttpStream) stream = { 0 };
        open_log(invocation, &stream, follower.offset);
        if (is_of_another_copy(&follower, &stream)) {
            complain("the sandbox has been replaced, and its log starts again");
            follower.offset = 0;
            continue;
        }
        if (http_stream_await(&stream))
            print_until_cut(&follower, &stream);
        if (stream.reply.status / 100 == 2)
            return EXIT_SUCCESS;
        if (!follower.has_begun && !follower.has_waited &&
            g_str_equal(stream.reply.code, "not_running")) {
            follower.has_waited = true;
            if (sandbox_await_log(invocation, operand(invocation, 0)) != EXIT_SUCCESS)
                return EXIT_FAILURE;
            continue;
        }
        if (!follower.has_begun || !failure_may_pass(&stream.reply))
            return remote_failure_status("--follow", &stream.reply);
        if (!follower.retry_ms)
            complain("%s; reconnecting", stream.reply.error);
        follower.retry_ms = CLAMP(2 * follower.retry_ms, RETRY_SOON_MS, RETRY_AT_LEAST_EVERY_MS);
        g_usleep((gulong)follower.retry_ms * 1000);
    }
}

/* An exec's */

static void print_base64(int fd, const char *text)
{
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(text, &size);
    print_bytes(fd, bytes, size);
}

static int print_exec_output(struct invocation *invocation)
{
    g_autofree char *path = exec_path(operand(invocation, 0), operand(invocation, 1),
                                      invocation->json ? "" : "?encoding=base64");
    json_auto_t *exec = remote_ask_stream(invocation, "an exec's output", "GET", path, NULL);
    if (!wants_both(invocation))
        json_object_del(exec, wants(invocation, "stdout") ? "stderr" : "stdout");
    if (invocation->json) {
        print_json(exec);
        return EXIT_SUCCESS;
    }
    if (field_flag(exec, "truncated"))
        complain("earlier output was dropped");
    print_base64(STDOUT_FILENO, text_or_empty(exec, "stdout"));
    print_base64(STDOUT_FILENO, text_or_empty(exec, "stderr"));
    return EXIT_SUCCESS;
}

int logs_main(struct invocation *invocation)
{
    bool follows = flag_given(invocation, "follow");
    if (!wants(invocation, "stdout") && !wants(invocation, "stderr"))
        quit(EXIT_MISUSE, "--stream takes stdout or stderr, not \"%s\"",
             flag_text(invocation, "stream"));
    if (follows && operand(invocation, 1))
        quit(EXIT_MISUSE, "--follow is for the main process; `tenure attach` follows an exec");
    if (follows && invocation->json)
        quit(EXIT_MISUSE, "give --follow or --json, not both");
    if (operand(invocation, 1))
        return print_exec_output(invocation);
    return follows ? follow_log(invocation) : print_log(invocation);
}
