#include "cli/event_stream.h"

#include <string.h>

/* A longer line is cut, and so is not JSON. */
enum { LINE_MAX_BYTES = 16 << 20 };

static void keep_field(const char *line, const char *prefix, char **field)
{
    if (!g_str_has_prefix(line, prefix))
        return;
    g_free(*field);
    *field = g_strchug(g_strdup(line + strlen(prefix)));
}

static void take_line(struct event_stream *stream, const char *line)
{
    keep_field(line, "event:", &stream->name);
    keep_field(line, "data:", &stream->data);
    if (*line)
        return;
    g_autofree char *name = g_steal_pointer(&stream->name);
    g_autofree char *text = g_steal_pointer(&stream->data);
    if (text) {
        json_auto_t *data = json_loads(text, JSON_ALLOW_NUL, NULL);
        stream->handle(stream->context, name ? name : "", data);
    }
}

void event_stream_feed(void *argument, const char *bytes, size_t size)
{
    struct event_stream *stream = argument;
    if (!stream->line)
        stream->line = g_string_new(NULL);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n') {
            take_line(stream, stream->line->str);
            g_string_truncate(stream->line, 0);
        } else if (bytes[i] != '\r' && stream->line->len < LINE_MAX_BYTES) {
            g_string_append_c(stream->line, bytes[i]);
        }
    }
}

void event_stream_clear(struct event_stream *stream)
{
    if (stream->line)
        g_string_free(g_steal_pointer(&stream->line), TRUE);
    g_free(g_steal_pointer(&stream->name));
    g_free(g_steal_pointer(&stream->data));
}
