/* The command line's reader of server-sent events, which must not care where its input is cut. */
#include "cli/event_stream.h"
#include "fuzz.h"

static void record(void *events, const char *name, json_t *data)
{
    g_autofree char *text = json_dumps(data, JSON_COMPACT);

    g_string_append_printf(events, "%s %s\n", name, text ? text : "not JSON");
}

static GString *read_in_pieces(const uint8_t *data, size_t size, size_t piece_size)
{
    struct event_stream stream = { .handle = record, .context = g_string_new(NULL) };

    for (size_t at = 0; at < size; at += piece_size)
        event_stream_feed(&stream, (const char *)data + at, MIN(piece_size, size - at));
    event_stream_clear(&stream);
    return stream.context;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_whole_and_cut(read_in_pieces, data, size);
    return 0;
}
