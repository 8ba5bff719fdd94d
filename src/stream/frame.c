#include "stream/frame.h"

#include <string.h>

enum { ERROR_MAX_BYTES = 1024 };

void frame_put_header(uint8_t header[FRAME_HEADER_BYTES], enum frame_kind kind, size_t size)
{
    uint32_t word = GUINT32_TO_BE((uint32_t)kind << 24 | (uint32_t)size);
    memcpy(header, &word, sizeof word);
}

size_t frame_size(const uint8_t header[FRAME_HEADER_BYTES])
{
    return (size_t)header[1] << 16 | (size_t)header[2] << 8 | header[3];
}

void frame_append_message(GString *bytes, enum frame_kind kind, json_t *message)
{
    uint8_t header[FRAME_HEADER_BYTES];
    g_autofree char *text = json_dumps(message, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(message);
    frame_put_header(header, kind, strlen(text));
    g_string_append(g_string_append_len(bytes, (char *)header, sizeof header), text);
}

json_t *frame_error(const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *bytes = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* The cause comes last, after a path that may be long. */
    size_t excess = strlen(bytes) - MIN(strlen(bytes), ERROR_MAX_BYTES);
    g_autofree char *words = g_utf8_make_valid(bytes + excess, -1);
    return json_pack("{ss ss ss}", "type", "error", "code", code, "error", words);
}

static size_t take(const char **bytes, size_t *size, size_t wanted)
{
    size_t taken = MIN(*size, wanted);
    *bytes += taken;
    *size -= taken;
    return taken;
}

static enum frame_found gather_message(struct frame_reader *reader, struct frame_piece *piece)
{
    if (frame_size(reader->header) > reader->message_max_bytes)
        return FRAME_MALFORMED;
    if (!reader->message)
        reader->message = g_string_new(NULL);
    g_string_append_len(reader->message, piece->bytes, (gssize)piece->size);
    if (reader->left_bytes > 0)
        return FRAME_NONE_YET;

    json_auto_t *message = json_loadb(reader->message->str, reader->message->len, 0, NULL);
    frame_reader_clear(reader);
    if (!json_is_string(json_object_get(message, "type")))
        return FRAME_MALFORMED;
    *piece = (struct frame_piece){ piece->kind, .message = json_incref(message) };
    return FRAME_FOUND;
}

enum frame_found frame_read(struct frame_reader *reader, const char **bytes, size_t *size,
                            struct frame_piece *piece)
{
    if (reader->left_bytes == 0) {
        const char *start = *bytes;
        size_t taken = take(bytes, size, FRAME_HEADER_BYTES - reader->header_bytes);
        memcpy(reader->header + reader->header_bytes, start, taken);
        reader->header_bytes += taken;
        if (reader->header_bytes < FRAME_HEADER_BYTES)
            return FRAME_NONE_YET;
        reader->header_bytes = 0;
        reader->left_bytes = frame_size(reader->header);
    }
    if (reader->left_bytes > 0 && *size == 0)
        return FRAME_NONE_YET;

    *piece = (struct frame_piece){ reader->header[0], *bytes };
    piece->size = take(bytes, size, reader->left_bytes);
    reader->left_bytes -= piece->size;
    return piece->kind == FRAME_MESSAGE || piece->kind == FRAME_LAST ? gather_message(reader, piece)
                                                                     : FRAME_FOUND;
}

void frame_reader_clear(struct frame_reader *reader)
{
    if (reader->message)
        g_string_free(g_steal_pointer(&reader->message), TRUE);
}
