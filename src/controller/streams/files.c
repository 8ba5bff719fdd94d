/* Files and trees, in and out. */
#include <string.h>

#include "controller/handlers/handlers.h"
#include "controller/streams/replies.h"
#include "controller/streams/routes.h"

static const char *const passed[] = { "path", NULL };

static bool is_tree(const struct request *request)
{
    return g_strcmp0(field_text(request->fields, "format"), "tar") == 0;
}

/* In */

static void end_upload(struct stream *stream)
{
    stream_send_input(stream, "", 0);
}

static size_t pass_input(struct stream *stream, const char *bytes, size_t size)
{
    if (size > 0)
        stream_send_input(stream, bytes, size);
    return size;
}

/* Only now, so that a client which waits for "100 Continue" sends nothing to a bad path. */
static void start_upload(struct stream *stream, const json_t *message)
{
    (void)message;
    struct call *call = stream->request->call;
    size_t size;
    const char *bytes = call_body(call, &size);
    if (call_is_whole(call)) {
        pass_input(stream, bytes, size);
        end_upload(stream);
    } else {
        call_receive_body(call);
    }
}

static void reply_with_size(struct stream *stream, json_t *last)
{
    json_t *body = fields_picked(stream->request->fields, passed);
    json_object_set_new(body, "bytes", json_integer(field_integer(last, "bytes")));
    call_reply_json(stream_close(stream)->call, 200, body);
}

void handle_put_file(struct request *request)
{
    static const struct stream_kind kind = {
        .started = start_upload,
        .ended = reply_with_size,
        .input = pass_input,
        .input_ended = end_upload,
    };
    const char *mode = field_text(request->fields, "mode");
    guint64 bits = 0;
    if (mode && (is_tree(request) || !g_ascii_string_to_unsigned(mode, 8, 0, 07777, &bits, NULL))) {
        request_reject_field(request, "mode must be in octal, such as 755, and is not for a tree");
        return;
    }
    json_t *message =
        message_from_fields(is_tree(request) ? "put_tree" : "put_file", request->fields, passed);
    if (mode)
        json_object_set_new(message, "mode", json_integer((json_int_t)bits));
    stream_open(request,
                (struct stream_order){ &kind, NULL, message,
                                       .relay = mode || is_tree(request) ? NULL : relay_put_file });
}

/* Out */

struct download {
    int64_t owed_bytes; /* -1 if the size is not known */
};

static void start_download(struct stream *stream, const json_t *message)
{
    struct call *call = stream->request->call;
    struct download *download = stream->state;
    json_int_t size = field_integer(message, "size"), offset = field_integer(message, "offset");
    bool has_size =
        json_object_get(message, "size") && size >= 0 && offset >= 0 && size <= G_MAXINT64 - offset;
    bool is_partial = has_size && field_flag(message, "partial");
    download->owed_bytes = has_size ? size : -1;

    if (has_size) {
        g_autofree char *mode = g_strdup_printf("%04llo", field_integer(message, "mode") & 07777);
        call_add_header(call, "Tenure-Mode", mode);
        call_add_header(call, "Accept-Ranges", "bytes");
    }
    if (is_partial) {
        g_autofree char *range = g_strdup_printf("bytes %lld-%lld/%lld", offset, offset + size - 1,
                                                 field_integer(message, "total"));
        call_add_header(call, "Content-Range", range);
    }
    if (json_object_get(message, "about"))
        add_number_header(stream, "Tenure-About-Bytes", field_integer(message, "about"));
    call_add_header(call, "Content-Disposition", "attachment");
    begin_sandbox_body(stream, is_partial ? 206 : 200,
                       is_tree(stream->request) ? "application/x-tar" : "application/octet-stream",
                       download->owed_bytes);
}

/* More than was announced would pass for the answer to the client's next request. */
static void pass_download(struct stream *stream, enum frame_kind kind, const char *bytes,
                          size_t size)
{
    struct download *download = stream->state;
    if (download->owed_bytes >= 0 && (int64_t)size > download->owed_bytes) {
        stream_fail(stream, REFUSAL_COMMAND_FAILED, NULL);
        return;
    }
    download->owed_bytes -= download->owed_bytes >= 0 ? (int64_t)size : 0;
    pass_output(stream, kind, bytes, size);
}

static void end_download(struct stream *stream, json_t *last)
{
    if (((struct download *)stream->state)->owed_bytes > 0)
        stream_fail(stream, REFUSAL_COMMAND_FAILED, NULL);
    else
        end_body(stream, last);
}

static bool read_position(const char *text, gint64 *position)
{
    return g_ascii_isdigit(*text) &&
           g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, position, NULL);
}

/* One range of bytes. Any other is passed over, as HTTP allows, and so is one with If-Range, since
 * we give nothing that it could match. */
static json_t *read_range(const struct call *call)
{
    const char *header = call_header(call, "Range");
    gint64 first, last;
    if (!header || !g_str_has_prefix(header, "bytes=") || call_header(call, "If-Range"))
        return NULL;
    g_auto(GStrv) ends = g_strsplit(header + strlen("bytes="), "-", 3);
    if (g_strv_length(ends) != 2)
        return NULL;
    bool has_first = read_position(ends[0], &first), has_last = read_position(ends[1], &last);
    if (has_first && has_last && first <= last)
        return json_pack("{s:I, s:I}", "first", (json_int_t)first, "last", (json_int_t)last);
    if (has_first && !*ends[1])
        return json_pack("{s:I}", "first", (json_int_t)first);
    return has_last && !*ends[0] ? json_pack("{s:I}", "final_bytes", (json_int_t)last) : NULL;
}

void handle_get_file(struct request *request)
{
    static const struct stream_kind kind = {
        .state_bytes = sizeof(struct download),
        .reads_files = true,
        .started = start_download,
        .output = pass_download,
        .ended = end_download,
    };
    json_t *message =
        message_from_fields(is_tree(request) ? "get_tree" : "get_file", request->fields, passed);
    json_t *range = read_range(request->call);
    if (range)
        json_object_set_new(message, "range", range);
    stream_open(request,
                (struct stream_order){ &kind, NULL, message,
                                       .relay = is_tree(request) ? NULL : relay_get_file });
}
