/* Execs over plain HTTP: with the output gathered, or as events, or detached. */
#include <string.h>

#include "controller/api/route_fields.h"
#include "controller/handlers/exec_output.h"
#include "controller/handlers/handlers.h"
#include "controller/streams/replies.h"
#include "controller/streams/routes.h"

enum { USUAL_TIMEOUT_SECONDS = 60, EVENT_MAX_BYTES = 32 << 10 };

struct exec_state {
    GByteArray *output[STREAM_COUNT];
    size_t counted_bytes;
};

static bool is_base64(const struct request *request)
{
    return g_str_equal(field_text(request->fields, "encoding"), "base64");
}

static GByteArray **output_of(struct stream *stream)
{
    struct exec_state *state = stream->state;
    for (int i = 0; i < STREAM_COUNT && !state->output[STREAM_COUNT - 1]; i++)
        state->output[i] = g_byte_array_new();
    return state->output;
}

static void clear(struct stream *stream)
{
    struct exec_state *state = stream->state;
    stream->services->command_bytes -= state->counted_bytes;
    for (int i = 0; i < STREAM_COUNT; i++)
        g_clear_pointer(&state->output[i], g_byte_array_unref);
}

static void send_stdin(struct stream *stream)
{
    const char *text = field_text(stream->request->fields, "stdin");
    size_t size = text ? strlen(text) : 0;
    g_autofree guchar *decoded =
        size && is_base64(stream->request) ? g_base64_decode(text, &size) : NULL;
    if (size)
        stream_send_input(stream, decoded ? (const char *)decoded : text, size);
    if (text || !field_flag(stream->request->fields, "detach"))
        stream_send_input(stream, "", 0);
    json_object_del(stream->request->fields, "stdin");
}

/* Gathered */

static void gather(struct stream *stream, enum frame_kind kind, const char *bytes, size_t size)
{
    struct exec_state *state = stream->state;
    GByteArray *output = output_of(stream)[kind == FRAME_STDERR];
    size = MIN(size, (size_t)EXEC_OUTPUT_MAX_BYTES - output->len);
    g_byte_array_append(output, (const guint8 *)bytes, (guint)size);
    state->counted_bytes += size;
    stream->services->command_bytes += size;
    if (stream->services->command_bytes > GATHERED_MAX_BYTES)
        stream_fail(stream, REFUSAL_COMMAND_LOST, TOO_MUCH_GATHERED);
}

static void reply_with(struct stream *stream, json_t *more, bool was_cut)
{
    json_t *body = exec_take_output(stream->request, output_of(stream), was_cut);
    json_object_update_new(body, more);
    call_reply_json(stream_close(stream)->call, 200, body);
}

/* False if it has failed instead: another client may have attached, and left no exit to tell of. */
static bool has_exited(struct stream *stream, const json_t *last)
{
    if (g_str_equal(field_text(last, "type"), "exit"))
        return true;
    stream_fail(stream, REFUSAL_COMMAND_FAILED, "the exec was taken over before it ended");
    return false;
}

static void reply_with_result(struct stream *stream, json_t *last)
{
    if (has_exited(stream, last))
        reply_with(stream, exec_exit_document(last), field_flag(last, "truncated"));
}

/* As events */

static void start_events(struct stream *stream, const json_t *message)
{
    (void)message;
    call_stream_start(stream->request->call);
    stream->is_replying = true;
}

static void send_chunk(struct stream *stream, enum frame_kind kind, const char *bytes, size_t size)
{
    g_byte_array_append(output_of(stream)[kind == FRAME_STDERR], (const guint8 *)bytes,
                        (guint)size);
    exec_send_chunks(stream->request, output_of(stream), false);
}

static void send_exit(struct stream *stream, json_t *last)
{
    if (!has_exited(stream, last))
        return;
    if (stream->is_replying) {
        exec_send_chunks(stream->request, output_of(stream), true);
        send_event(stream->request, "exit", exec_exit_document(last));
    }
    end_body(stream, last);
}

/* Starting */

static void reply_with_record(struct stream *stream, const json_t *message)
{
    call_reply_json(stream_close(stream)->call, 201, exec_record(message));
}

static bool has_bad_input(struct request *request)
{
    static const struct field exact[] = { { "stdin", FIELD_BASE64, 0, BODY_MAX_BYTES }, { 0 } };
    json_auto_t *given = fields_picked(request->fields, (const char *const[]){ "stdin", NULL });
    json_auto_t *checked = json_object();
    g_autofree char *error =
        is_base64(request) ? fields_check(exact, given, false, checked, NULL) : NULL;
    if (error)
        request_reject_field(request, error);
    return error != NULL;
}

/* `relay` is used only for a request that has none of the fields which released hosts would drop.
 */
static void start(struct request *request, const struct stream_kind *kind, json_t *more,
                  void (*relay)(struct request *request, const char *why_not))
{
    static const char *const passed[] = { "cmd", "cwd", "env", "tty", "timeout_seconds", NULL };
    json_t *fields = request->fields;
    json_auto_t *more_members = more;
    bool detaches = field_flag(fields, "detach"), has_input = field_text(fields, "stdin") != NULL;
    if (has_bad_input(request))
        return;
    if (!detaches && !json_object_get(fields, "timeout_seconds"))
        json_object_set_new(fields, "timeout_seconds", json_integer(USUAL_TIMEOUT_SECONDS));

    json_t *message = message_from_fields("exec", fields, passed);
    json_object_update(message, more_members);
    json_object_set_new(message, "whole_input", json_boolean(has_input || !detaches));
    bool is_plain = field_text(fields, "cmd") && !has_input && !field_flag(fields, "tty") &&
                    !json_object_get(fields, "cwd") && !json_object_get(fields, "env");
    int64_t within_ms =
        detaches ? ANSWER_WITHIN_MS : field_ms(fields, "timeout_seconds", 0) + RESULT_SLACK_MS;
    stream_open(request,
                (struct stream_order){ kind, NULL, message, within_ms, is_plain ? relay : NULL });
}

void handle_exec(struct request *request)
{
    static const struct stream_kind gathered = {
        .state_bytes = sizeof(struct exec_state),
        .connected = send_stdin,
        .output = gather,
        .ended = reply_with_result,
        .clear = clear,
    };
    static const struct stream_kind detached = {
        .connected = send_stdin,
        .started = reply_with_record,
        .ended = end_body,
    };
    if (field_flag(request->fields, "detach"))
        start(request, &detached, json_pack("{s:b, s:o}", "detach", true, "exec_id", new_exec_id()),
              NULL);
    else
        start(request, &gathered, json_pack("{s:i}", "max_output_bytes", EXEC_OUTPUT_MAX_BYTES),
              relay_exec);
}

void handle_exec_stream(struct request *request)
{
    static const struct stream_kind events = {
        .state_bytes = sizeof(struct exec_state),
        .piece_max_bytes = EVENT_MAX_BYTES,
        .connected = send_stdin,
        .started = start_events,
        .output = send_chunk,
        .ended = send_exit,
        .tell_error = send_error_event,
        .clear = clear,
    };
    if (field_flag(request->fields, "detach"))
        request_reject_field(request, "detach has no output to stream; post it to .../exec");
    else
        start(request, &events, json_object(), relay_exec_stream);
}

/* Those that have an id */

static void ask_keeper(struct request *request, const struct stream_kind *kind, const char *type)
{
    static const char *const passed[] = { "exec_id", "signal", NULL };
    stream_open(request, (struct stream_order){ kind, NULL,
                                                message_from_fields(type, request->fields, passed),
                                                ANSWER_WITHIN_MS });
}

static void reply_with_recent(struct stream *stream, json_t *last)
{
    reply_with(stream, exec_record(last), field_flag(last, "running"));
}

void handle_read_exec(struct request *request)
{
    static const struct stream_kind kind = {
        .state_bytes = sizeof(struct exec_state),
        .output = gather,
        .ended = reply_with_recent,
        .clear = clear,
    };
    ask_keeper(request, &kind, "read_exec");
}

void handle_signal_exec(struct request *request)
{
    static const struct stream_kind kind = { .ended = reply_with_nothing };
    ask_keeper(request, &kind, "signal");
}

void handle_remove_exec(struct request *request)
{
    static const struct stream_kind kind = { .ended = reply_with_nothing };
    ask_keeper(request, &kind, "remove_exec");
}
