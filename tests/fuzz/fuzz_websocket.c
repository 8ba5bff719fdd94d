/* What a WebSocket's client can send, whose messages must not depend on where it is cut. */
#include "fuzz.h"
#include "http/websocket.h"

enum { TEXT_MAX_BYTES = 100 };

/* Stands in for http/call.c, and notes what the WebSocket's owner hears. */
struct call {
    GString *heard;
    bool closed;
};

const char *call_header(G_GNUC_UNUSED const struct call *call, G_GNUC_UNUSED const char *name)
{
    return "";
}

bool call_wants_protocol(G_GNUC_UNUSED const struct call *call, G_GNUC_UNUSED const char *protocol)
{
    return true;
}

void call_add_header(G_GNUC_UNUSED struct call *call, G_GNUC_UNUSED const char *name,
                     G_GNUC_UNUSED const char *value)
{
}

void call_switch_protocols(G_GNUC_UNUSED struct call *call, G_GNUC_UNUSED const char *protocol)
{
}

void call_send(G_GNUC_UNUSED struct call *call, G_GNUC_UNUSED const void *bytes,
               G_GNUC_UNUSED size_t size)
{
}

size_t call_stream_backlog(G_GNUC_UNUSED const struct call *call)
{
    return 0;
}

static void on_bytes(void *owner, const char *bytes, size_t size, bool is_first)
{
    struct call *call = owner;
    g_assert(!call->closed);
    g_string_append_len(g_string_append(call->heard, is_first ? "|" : ""), bytes, (gssize)size);
}

static void on_text(void *owner, const char *text, size_t size)
{
    g_assert(size <= TEXT_MAX_BYTES);
    on_bytes(owner, text, size, true);
}

static void on_closed(void *owner, G_GNUC_UNUSED const char *problem)
{
    struct call *call = owner;
    call->closed = true;
}

static GString *hear_in_pieces(const uint8_t *data, size_t size, size_t piece_size)
{
    struct call call = { g_string_new(NULL) };
    struct websocket *websocket = websocket_accept(
        &call, "tenure", (struct websocket_events){ on_text, on_bytes, on_closed, &call });

    websocket_limit_text(websocket, TEXT_MAX_BYTES);
    for (size_t at = 0; at < size && !call.closed;)
        at += websocket_take(websocket, (const char *)data + at, MIN(piece_size, size - at));
    if (!call.closed)
        websocket_take(websocket, "", 0);
    websocket_free(websocket);
    return call.heard;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_whole_and_cut(hear_in_pieces, data, size);
    return 0;
}
