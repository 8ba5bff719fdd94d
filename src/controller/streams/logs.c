/* The main process's output: as its bytes, or as one server-sent event for each line. */
#include <string.h>

#include "controller/handlers/handlers.h"
#include "controller/streams/replies.h"
#include "controller/streams/routes.h"

/* Each byte can be a line, so few are taken at a time. */
enum { LINES_PIECE_BYTES = 1024, LINE_MAX_BYTES = 64 << 10 };

static void add_position(struct stream *stream, const json_t *message)
{
    add_number_header(stream, "Tenure-Offset", field_integer(message, "offset"));
    add_number_header(stream, "Tenure-Fencing-Token", field_integer(message, "fencing_token"));
}

static bool is_gap(const json_t *message)
{
    return g_str_equal(field_text(message, "type"), "gap");
}

/* As bytes. A client that gives an offset is counting them, so none may be added or skipped. */

static bool counts_bytes(const struct stream *stream)
{
    return json_object_get(stream->request->fields, "offset") != NULL;
}

static void mark_gap(struct stream *stream)
{
    call_send(stream->request->call, LOG_GAP_MARK "\n", strlen(LOG_GAP_MARK "\n"));
}

static void start_bytes(struct stream *stream, const json_t *message)
{
    add_position(stream, message);
    begin_sandbox_body(stream, 200, "text/plain; charset=utf-8", -1);
    if (field_integer(message, "offset") > 0 && !counts_bytes(stream))
        mark_gap(stream);
}

static void skip_bytes(struct stream *stream, const json_t *message)
{
    if (is_gap(message) && counts_bytes(stream))
        stream_fail(stream, REFUSAL_COMMAND_FAILED, NULL);
    else if (is_gap(message))
        mark_gap(stream);
}

/* As lines */

struct log_lines {
    GString *line;
    uint64_t offset; /* of the next byte */
};

static void send_line(struct stream *stream)
{
    struct log_lines *lines = stream->state;
    g_autofree char *text = g_utf8_make_valid(lines->line->str, (gssize)lines->line->len);
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, lines->offset);
    json_auto_t *event = json_pack("{s:s}", "line", text);
    g_autofree char *data = json_dumps(event, JSON_COMPACT);
    call_stream_send(stream->request->call, id, NULL, data);
    g_string_truncate(lines->line, 0);
}

static void jump_to(struct stream *stream, const json_t *message)
{
    struct log_lines *lines = stream->state;
    uint64_t offset = (uint64_t)field_integer(message, "offset");
    if (lines->line->len > 0)
        send_line(stream);
    if (offset == lines->offset)
        return;
    lines->offset = offset;
    g_string_assign(lines->line, LOG_GAP_MARK);
    send_line(stream);
}

static void start_lines(struct stream *stream, const json_t *message)
{
    struct log_lines *lines = stream->state;
    *lines = (struct log_lines){ g_string_new(NULL),
                                 (uint64_t)field_integer(stream->request->fields, "offset") };
    add_position(stream, message);
    call_stream_start(stream->request->call);
    stream->is_replying = true;
    jump_to(stream, message);
}

static void skip_lines(struct stream *stream, const json_t *message)
{
    if (is_gap(message))
        jump_to(stream, message);
}

static void split_lines(struct stream *stream, enum frame_kind kind, const char *bytes, size_t size)
{
    (void)kind;
    struct log_lines *lines = stream->state;
    for (const char *byte = bytes; byte < bytes + size; byte++) {
        bool starts_character = (*byte & 0xc0) != 0x80;
        if (*byte != '\n' && lines->line->len >= LINE_MAX_BYTES + (starts_character ? 0U : 3U))
            send_line(stream);
        lines->offset++;
        if (*byte == '\n')
            send_line(stream);
        else
            g_string_append_c(lines->line, *byte);
    }
}

static void end_lines(struct stream *stream, json_t *last)
{
    const struct log_lines *lines = stream->state;
    if (stream->is_replying && lines->line->len > 0)
        send_line(stream);
    end_body(stream, last);
}

static void clear_lines(struct stream *stream)
{
    struct log_lines *lines = stream->state;
    if (lines->line)
        g_string_free(lines->line, TRUE);
}

void handle_logs(struct request *request)
{
    static const char *const passed[] = { "follow", "offset", NULL };
    static const struct stream_kind bytes = { "logs", .started = start_bytes, .message = skip_bytes,
                                              .output = pass_output, .ended = end_body };
    static const struct stream_kind lines = {
        "logs",
        sizeof(struct log_lines),
        LINES_PIECE_BYTES,
        .started = start_lines,
        .message = skip_lines,
        .output = split_lines,
        .ended = end_lines,
        .tell_error = send_error_event,
        .clear = clear_lines,
    };
    bool follows = field_flag(request->fields, "follow");
    bool wants_lines = follows && request_wants_events(request);
    if (wants_lines && !request_resume_events(request, "offset"))
        return;
    bool is_plain = !follows && !json_object_get(request->fields, "offset");
    json_t *claim = fields_picked(request->fields, passed);
    if (field_text(request->fields, "stream"))
        json_object_set(claim, "log", json_object_get(request->fields, "stream"));
    stream_open(request, (struct stream_order){ wants_lines ? &lines : &bytes, claim, NULL,
                                                follows ? 0 : ANSWER_WITHIN_MS,
                                                is_plain ? relay_logs : NULL });
}
