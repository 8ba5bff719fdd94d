#include "controller/streams/replies.h"

#include <string.h>

#include "controller/handlers/exec_output.h"

enum { EXEC_ID_DIGITS = 12 };

json_t *message_from_fields(const char *type, const json_t *fields, const char *const *names)
{
    json_t *message = fields_picked(fields, names);
    json_object_set_new(message, "type", json_string(type));
    return message;
}

void begin_sandbox_body(struct stream *stream, int status, const char *content_type, int64_t length)
{
    call_add_header(stream->request->call, "Content-Security-Policy",
                    "sandbox; default-src 'none'");
    call_body_start(stream->request->call, status, content_type, length);
    stream->is_replying = true;
}

void add_number_header(struct stream *stream, const char *name, int64_t value)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, value);
    call_add_header(stream->request->call, name, text);
}

void pass_output(struct stream *stream, enum frame_kind kind, const char *bytes, size_t size)
{
    (void)kind;
    call_send(stream->request->call, bytes, size);
}

void end_body(struct stream *stream, json_t *last)
{
    (void)last;
    if (stream->is_replying)
        stream_finish(stream);
    else
        stream_fail(stream, REFUSAL_COMMAND_FAILED, "the host ended the stream before it began");
}

void reply_with_nothing(struct stream *stream, json_t *last)
{
    (void)last;
    call_reply(stream_close(stream)->call, 204, NULL, NULL, 0);
}

void send_error_event(struct stream *stream, const char *code, const char *words)
{
    send_event(stream->request, "error", json_pack("{s:s, s:s}", "error", words, "code", code));
}

json_t *exec_record(const json_t *message)
{
    static const char *const names[] = { "exec_id",   "cmd",         "pid",       "tty",
                                         "detach",    "attached",    "running",   "started_at",
                                         "exit_code", "duration_ms", "timed_out", "truncated",
                                         NULL };
    return fields_picked(message, names);
}

json_t *new_exec_id(void)
{
    g_autofree char *uuid = g_uuid_string_random();
    return json_string(uuid + strlen(uuid) - EXEC_ID_DIGITS);
}
