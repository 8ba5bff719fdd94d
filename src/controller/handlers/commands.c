/* The routes that a sandbox's host serves: exec, files, logs, pause and resume. */
#include <string.h>

#include "controller/handlers/command_relay.h"
#include "controller/handlers/handlers.h"

enum {
    EXEC_OUTPUT_MAX_BYTES = 1 << 20,
    TRANSFER_MAX_BYTES = 16 << 20,
    TRANSFER_WITHIN_MS = 120000
};

/* The length without a last character whose other bytes have not come. */
static size_t whole_characters(const GByteArray *bytes)
{
    for (size_t back = 1; back <= 3 && back <= bytes->len; back++) {
        const unsigned char *start = bytes->data + bytes->len - back;
        if ((*start & 0xc0) != 0x80)
            return *start >= 0xc2 && (size_t)g_utf8_skip[*start] > back ? bytes->len - back
                                                                        : bytes->len;
    }
    return bytes->len;
}

/* Takes output from the front of a stream, in the encoding that the caller asked for. Text leaves
 * an unfinished character behind if `more_was_written`. */
static json_t *take_output(struct command *command, int stream, bool more_was_written)
{
    GByteArray *bytes = command->output[stream];
    bool exact = strcmp(field_text(command->request->fields, "encoding"), "base64") == 0;
    size_t size = !exact && more_was_written ? whole_characters(bytes) : bytes->len;
    g_autofree char *text = !size   ? g_strdup("")
                            : exact ? g_base64_encode(bytes->data, size)
                                    : g_utf8_make_valid((const char *)bytes->data, (ssize_t)size);
    g_byte_array_remove_range(bytes, 0, (unsigned)size);
    return json_string(text);
}

static json_t *exit_document(json_t *result)
{
    return json_pack("{s:I, s:I, s:b, s:b}", "exit_code", field_integer(result, "exit_code"),
                     "duration_ms", (json_int_t)field_number(result, "duration_ms"), "timed_out",
                     field_flag(result, "timed_out"), "truncated", field_flag(result, "truncated"));
}

static void finish_exec(struct command *command, json_t *result)
{
    json_t *body = json_object();
    for (int i = 0; i < STREAM_COUNT; i++)
        json_object_set_new(body, stream_names[i],
                            take_output(command, i, field_flag(result, "truncated")));
    json_object_update_new(body, exit_document(result));
    call_reply_json(command->request->call, 200, body);
}

static void forward_chunks(struct command *command, bool is_last)
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        json_auto_t *chunk = take_output(command, i, !is_last);
        if (json_string_length(chunk))
            command_send_event(command, stream_names[i], json_pack("{s:O}", "chunk", chunk));
    }
}

static void finish_stream(struct command *command, json_t *result)
{
    command_send_event(command, "exit", exit_document(result));
    call_stream_end(command->request->call);
}

static void start_exec(struct request *request, const struct command_kind *kind)
{
    json_t *timeout_seconds = json_object_get(request->fields, "timeout_seconds");
    command_start(request, kind,
                  json_pack("{s:O, s:O, s:b}", "cmd", json_object_get(request->fields, "cmd"),
                            "timeout_seconds", timeout_seconds, "stream", kind->forward != NULL),
                  (int64_t)(json_number_value(timeout_seconds) * 1000));
}

void handle_exec(struct request *request)
{
    static const struct command_kind kind = { "exec", EXEC_OUTPUT_MAX_BYTES, NULL, finish_exec };
    start_exec(request, &kind);
}

void handle_exec_stream(struct request *request)
{
    static const struct command_kind kind = { "exec", TRANSFER_MAX_BYTES, forward_chunks,
                                              finish_stream };
    start_exec(request, &kind);
}

static json_t *path_payload(const struct request *request)
{
    return json_pack("{s:O}", "path", json_object_get(request->fields, "path"));
}

static void finish_put_file(struct command *command, json_t *result)
{
    json_t *body = path_payload(command->request);
    json_object_set_new(body, "bytes", json_integer(field_integer(result, "bytes")));
    call_reply_json(command->request->call, 200, body);
}

void handle_put_file(struct request *request)
{
    static const struct command_kind kind = { "put_file", TRANSFER_MAX_BYTES, NULL,
                                              finish_put_file };
    size_t size;
    const void *bytes = call_body(request->call, &size);
    g_autofree char *data = size ? g_base64_encode(bytes, size) : g_strdup("");
    json_t *payload = path_payload(request);
    json_object_set_new(payload, "data", json_string_nocheck(data));
    command_start(request, &kind, payload, TRANSFER_WITHIN_MS);
}

static void reply_bytes(struct command *command, const char *content_type)
{
    const GByteArray *bytes = command->output[STREAM_STDOUT];
    call_reply(command->request->call, 200, content_type, bytes->data, bytes->len);
}

static void finish_get_file(struct command *command, json_t *result)
{
    if (field_flag(result, "truncated"))
        request_refuse(command->request, REFUSAL_TOO_LARGE);
    else
        reply_bytes(command, "application/octet-stream");
}

void handle_get_file(struct request *request)
{
    static const struct command_kind kind = { "get_file", TRANSFER_MAX_BYTES, NULL,
                                              finish_get_file };
    command_start(request, &kind, path_payload(request), TRANSFER_WITHIN_MS);
}

static void finish_logs(struct command *command, json_t *result)
{
    static const char mark[] = "[tenure: earlier output was dropped]\n";
    if (field_flag(result, "truncated"))
        g_byte_array_prepend(command->output[STREAM_STDOUT], (const guint8 *)mark, sizeof mark - 1);
    reply_bytes(command, "text/plain; charset=utf-8");
}

void handle_logs(struct request *request)
{
    static const struct command_kind kind = { "logs", TRANSFER_MAX_BYTES, NULL, finish_logs,
                                              .unanswered = REFUSAL_HOST_AWAY };
    if (field_flag(request->fields, "follow"))
        request_reject_field(request, "follow is not supported; ask again for the log so far");
    else
        command_start(request, &kind, json_object(), TRANSFER_WITHIN_MS);
}

/* The host reports the new status before it posts the result. */
static void finish_with_sandbox(struct command *command, json_t *result)
{
    (void)result;
    struct request *request = command->request;
    call_watch(request->call, NULL, NULL);
    request_submit(request, OP_READ_SANDBOX, request_answer, request);
}

void handle_pause(struct request *request)
{
    static const struct command_kind kind = { "pause", 0, NULL, finish_with_sandbox };
    command_start(request, &kind, json_object(), TRANSFER_WITHIN_MS);
}

void handle_resume(struct request *request)
{
    static const struct command_kind kind = { "resume", 0, NULL, finish_with_sandbox };
    command_start(request, &kind, json_object(), TRANSFER_WITHIN_MS);
}
