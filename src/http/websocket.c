#include "http/websocket.h"

#include <string.h>
#include <wslay/wslay.h>

#define HANDSHAKE_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum { KEY_LENGTH = 24, SHA1_BYTES = 20, FRAMES_AT_A_TIME = 256, BACKLOG_MAX_BYTES = 1 << 20 };

struct websocket {
    struct call *call; /* NULL once it has been freed, while websocket_take unwinds */
    struct websocket_events events;
    wslay_event_context_ptr context;
    size_t text_max_bytes;

    bool is_taking;
    const char *unread;
    size_t unread_bytes, frames;
    const char *problem;

    uint8_t opcode;  /* of the message under way */
    bool in_control; /* a control frame has come in the middle of it */
    bool is_first;
    GString *text;
};

bool websocket_is_asked_for(const struct call *call)
{
    const char *key = call_header(call, "Sec-WebSocket-Key");

    return call_wants_protocol(call, "websocket") && key && strlen(key) == KEY_LENGTH &&
           g_strcmp0(call_header(call, "Sec-WebSocket-Version"), "13") == 0;
}

char *websocket_offered(const struct call *call, const char *prefix)
{
    const char *header = call_header(call, "Sec-WebSocket-Protocol");
    g_auto(GStrv) offers = g_strsplit_set(header ? header : "", ", ", 0);

    for (char **offer = offers; *offer; offer++) {
        if (g_str_has_prefix(*offer, prefix))
            return g_strdup(*offer);
    }
    return NULL;
}

static ssize_t on_wanted(wslay_event_context_ptr context, uint8_t *bytes, size_t size,
                         G_GNUC_UNUSED int flags, void *argument)
{
    struct websocket *websocket = argument;

    size = MIN(size, websocket->unread_bytes);
    if (size == 0 || !websocket->call || websocket->problem ||
        websocket->frames > FRAMES_AT_A_TIME) {
        wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(bytes, websocket->unread, size);
    websocket->unread += size;
    websocket->unread_bytes -= size;
    return (ssize_t)size;
}

static ssize_t on_ready(G_GNUC_UNUSED wslay_event_context_ptr context, const uint8_t *bytes,
                        size_t size, G_GNUC_UNUSED int flags, void *argument)
{
    const struct websocket *websocket = argument;

    if (websocket->call)
        call_send(websocket->call, bytes, size);
    return (ssize_t)size;
}

static void on_frame(G_GNUC_UNUSED wslay_event_context_ptr context,
                     const struct wslay_event_on_frame_recv_start_arg *frame, void *argument)
{
    struct websocket *websocket = argument;

    websocket->frames++;
    websocket->in_control = wslay_is_ctrl_frame(frame->opcode);
    if (websocket->in_control || frame->opcode == WSLAY_CONTINUATION_FRAME)
        return;
    websocket->opcode = frame->opcode;
    websocket->is_first = true;
}

static bool is_heard(const struct websocket *websocket)
{
    return websocket->call && !websocket->problem;
}

static void on_piece(G_GNUC_UNUSED wslay_event_context_ptr context,
                     const struct wslay_event_on_frame_recv_chunk_arg *piece, void *argument)
{
    struct websocket *websocket = argument;
    const char *bytes = (const char *)piece->data;
    bool is_first = websocket->is_first;

    if (websocket->in_control || piece->data_length == 0 || !is_heard(websocket))
        return;
    websocket->is_first = false;
    if (websocket->opcode == WSLAY_BINARY_FRAME)
        websocket->events.binary(websocket->events.owner, bytes, piece->data_length, is_first);
    else if (websocket->text->len + piece->data_length > websocket->text_max_bytes)
        websocket->problem = "a text message is over the limit";
    else
        g_string_append_len(websocket->text, bytes, (gssize)piece->data_length);
}

static void on_message(G_GNUC_UNUSED wslay_event_context_ptr context,
                       const struct wslay_event_on_msg_recv_arg *message, void *argument)
{
    struct websocket *websocket = argument;

    if (!is_heard(websocket))
        return;
    if (message->opcode == WSLAY_BINARY_FRAME && websocket->is_first)
        websocket->events.binary(websocket->events.owner, "", 0, true);
    if (message->opcode == WSLAY_TEXT_FRAME) {
        g_autoptr(GString) text = websocket->text;
        websocket->text = g_string_new(NULL);
        websocket->events.text(websocket->events.owner, text->str, text->len);
    }
}

static char *accept_key(const struct call *call)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
    uint8_t digest[SHA1_BYTES];
    size_t size = sizeof digest;

    g_checksum_update(sum, (const guchar *)call_header(call, "Sec-WebSocket-Key"), -1);
    g_checksum_update(sum, (const guchar *)HANDSHAKE_GUID, -1);
    g_checksum_get_digest(sum, digest, &size);
    return g_base64_encode(digest, size);
}

struct websocket *websocket_accept(struct call *call, const char *subprotocol,
                                   struct websocket_events events)
{
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = on_wanted,
        .send_callback = on_ready,
        .on_frame_recv_start_callback = on_frame,
        .on_frame_recv_chunk_callback = on_piece,
        .on_msg_recv_callback = on_message,
    };
    struct websocket *websocket = g_new(struct websocket, 1);
    g_autofree char *key = accept_key(call), *offered = websocket_offered(call, subprotocol);

    *websocket = (struct websocket){ call, events, .text = g_string_new(NULL) };
    if (wslay_event_context_server_init(&websocket->context, &callbacks, websocket) != 0)
        g_error("out of memory for a WebSocket");
    wslay_event_config_set_no_buffering(websocket->context, true);
    call_add_header(call, "Sec-WebSocket-Accept", key);
    if (g_strcmp0(offered, subprotocol) == 0)
        call_add_header(call, "Sec-WebSocket-Protocol", subprotocol);
    call_switch_protocols(call, "websocket");
    return websocket;
}

void websocket_limit_text(struct websocket *websocket, size_t max_bytes)
{
    websocket->text_max_bytes = max_bytes;
}

size_t websocket_take(struct websocket *websocket, const char *bytes, size_t size)
{
    wslay_event_context_ptr context = websocket->context;

    websocket->unread = bytes;
    websocket->unread_bytes = size;
    websocket->frames = 0;
    websocket->is_taking = true;
    bool failed = wslay_event_recv(context) != 0 || !wslay_event_get_read_enabled(context);
    size_t taken = size - websocket->unread_bytes;

    /* The owner bounds what it sends itself, so this can only be the answers to pings. */
    if (is_heard(websocket) && call_stream_backlog(websocket->call) > BACKLOG_MAX_BYTES)
        websocket->problem = "the client sends pings and does not read";
    if (is_heard(websocket) && failed && !wslay_event_get_close_received(context))
        websocket->problem = "the client has broken the WebSocket protocol";
    wslay_event_send(context);
    if (websocket->call && (failed || websocket->problem)) {
        websocket->events.closed(websocket->events.owner, websocket->problem);
        taken = size;
    }
    websocket->is_taking = false;
    if (!websocket->call)
        websocket_free(websocket);
    return taken;
}

static void send_message(struct websocket *websocket, uint8_t opcode, const void *bytes,
                         size_t size)
{
    wslay_event_queue_msg(websocket->context, &(struct wslay_event_msg){ opcode, bytes, size });
    wslay_event_send(websocket->context);
}

void websocket_send_json(struct websocket *websocket, json_t *message)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT | JSON_REAL_PRECISION(15));

    json_decref(message);
    send_message(websocket, WSLAY_TEXT_FRAME, text, strlen(text));
}

void websocket_send_binary(struct websocket *websocket, const void *bytes, size_t size)
{
    send_message(websocket, WSLAY_BINARY_FRAME, bytes, size);
}

void websocket_ping(struct websocket *websocket)
{
    send_message(websocket, WSLAY_PING, NULL, 0);
}

void websocket_send_close(struct websocket *websocket, int code)
{
    wslay_event_queue_close(websocket->context, (uint16_t)code, NULL, 0);
    wslay_event_send(websocket->context);
}

void websocket_free(struct websocket *websocket)
{
    websocket->call = NULL;
    if (websocket->is_taking)
        return;
    wslay_event_context_free(websocket->context);
    g_string_free(websocket->text, TRUE);
    g_free(websocket);
}
