/* The commands that are relayed through the database: pause and resume, and the execs, files and
 * logs for which there is no stream. */
#include <string.h>

#include "controller/handlers/command_relay.h"
#include "controller/handlers/handlers.h"

enum { TRANSFER_MAX_BYTES = 16 << 20, TRANSFER_WITHIN_MS = 120000 };

static void finish_exec(struct command *command, json_t *result)
{
    json_t *body =
        exec_take_output(command->request, command->output, field_flag(result, "truncated"));
    json_object_update_new(body, exec_exit_document(result));
    call_reply_json(command->request->call, 200, body);
}

static void forward_chunks(struct command *command, bool is_last)
{
    exec_send_chunks(command->request, command->output, is_last);
}

static void finish_stream(struct command *command, json_t *result)
{
    send_event(command->request, "exit", exec_exit_document(result));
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

void relay_exec(struct request *request, const char *why_not)
{
    (void)why_not;
    static const struct command_kind kind = { "exec", EXEC_OUTPUT_MAX_BYTES, NULL, finish_exec };
    start_exec(request, &kind);
}

void relay_exec_stream(struct request *request, const char *why_not)
{
    (void)why_not;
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

static void relay_whole_file(void *argument)
{
    struct request *request = argument;
    static const struct command_kind kind = { "put_file", TRANSFER_MAX_BYTES, NULL,
                                              finish_put_file };
    size_t size;
    const void *bytes = call_body(request->call, &size);
    g_autofree char *data = size ? g_base64_encode(bytes, size) : g_strdup("");
    json_t *payload = path_payload(request);
    json_object_set_new(payload, "data", json_string_nocheck(data));
    command_start(request, &kind, payload, TRANSFER_WITHIN_MS);
}

static void on_upload_dropped(void *request)
{
    call_abort(((struct request *)request)->call);
}

void relay_put_file(struct request *request, const char *why_not)
{
    const char *length = call_header(request->call, "Content-Length");
    if (length && g_ascii_strtoull(length, NULL, 10) > TRANSFER_MAX_BYTES) {
        call_fail(request->call, 413, "too_large",
                  "a file of over %d bytes needs a stream, and there is none: %s",
                  TRANSFER_MAX_BYTES, why_not);
    } else if (call_is_whole(request->call)) {
        relay_whole_file(request);
    } else {
        call_watch(request->call, on_upload_dropped, request);
        call_gather_body(request->call, relay_whole_file, request);
    }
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

void relay_get_file(struct request *request, const char *why_not)
{
    (void)why_not;
    static const struct command_kind kind = { "get_file", TRANSFER_MAX_BYTES, NULL,
                                              finish_get_file };
    command_start(request, &kind, path_payload(request), TRANSFER_WITHIN_MS);
}

static void finish_logs(struct command *command, json_t *result)
{
    static const char mark[] = LOG_GAP_MARK "\n";
    if (field_flag(result, "truncated"))
        g_byte_array_prepend(command->output[STREAM_STDOUT], (const guint8 *)mark, sizeof mark - 1);
    call_add_header(command->request->call, "Tenure-Stream", "both");
    reply_bytes(command, "text/plain; charset=utf-8");
}

void relay_logs(struct request *request, const char *why_not)
{
    (void)why_not;
    static const struct command_kind kind = { "logs", TRANSFER_MAX_BYTES, NULL, finish_logs,
                                              .unanswered = REFUSAL_HOST_AWAY };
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
