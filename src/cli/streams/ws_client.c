#include "cli/streams/ws_client.h"

#include <openssl/rand.h>
#include <string.h>
#include <wslay/wslay.h>

#include "base/clock.h"
#include "base/json.h"
#include "cli/remote.h"
#include "cli/signals.h"
#include "client/endpoint.h"
#include "stream/tunnel.h"

enum {
    KEY_BYTES = 16,
    READ_BYTES = 128 << 10,
    MESSAGE_MAX_BYTES = 1 << 20,
    SILENCE_MAX_MS = 60000, /* a controller pings at least every 15 s */
};

struct ws_client {
    struct tunnel tunnel;
    wslay_event_context_ptr context;
    const char *ending;

    GQueue messages;
    uint8_t inbox[READ_BYTES];
    size_t inbox_bytes, inbox_taken;
    bool is_drained; /* the last read found nothing, so only poll can tell of more */
    int64_t heard_at_ms;

    /* TLS wants a write that had to wait repeated from the same address, so `sending` never grows.
     */
    GString *sending, *queued;
    size_t sent;
    bool cannot_send;
};

/* wslay's callbacks */

static ssize_t on_wanted(wslay_event_context_ptr context, uint8_t *bytes, size_t size,
                         G_GNUC_UNUSED int flags, void *argument)
{
    struct ws_client *ws = argument;
    size = MIN(size, ws->inbox_bytes - ws->inbox_taken);
    if (size == 0) {
        wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(bytes, ws->inbox + ws->inbox_taken, size);
    ws->inbox_taken += size;
    return (ssize_t)size;
}

static ssize_t on_ready(G_GNUC_UNUSED wslay_event_context_ptr context, const uint8_t *bytes,
                        size_t size, G_GNUC_UNUSED int flags, void *argument)
{
    struct ws_client *ws = argument;
    if (!ws->cannot_send)
        g_string_append_len(ws->queued, (const char *)bytes, (gssize)size);
    return (ssize_t)size;
}

static int on_mask(G_GNUC_UNUSED wslay_event_context_ptr context, uint8_t *mask, size_t size,
                   G_GNUC_UNUSED void *argument)
{
    return RAND_bytes(mask, (int)size) == 1 ? 0 : -1;
}

static void on_message(G_GNUC_UNUSED wslay_event_context_ptr context,
                       const struct wslay_event_on_msg_recv_arg *given, void *argument)
{
    struct ws_client *ws = argument;
    if (wslay_is_ctrl_frame(given->opcode))
        return;
    size_t size = given->opcode == WSLAY_BINARY_FRAME ? given->msg_length : 0;
    struct ws_message *message = g_malloc(sizeof *message + size);
    *message = (struct ws_message){ .size = size };
    if (size > 0)
        memcpy(message->bytes, given->msg, size);
    if (given->opcode == WSLAY_TEXT_FRAME) {
        json_t *json = json_loadb((const char *)given->msg, given->msg_length, 0, NULL);
        message->json = json ? json : json_object();
    }
    g_queue_push_tail(&ws->messages, message);
}

/* Opening */

static void read_refusal(const struct tunnel *tunnel, const char *url, struct tenure_reply *reply)
{
    json_auto_t *body = json_loadb(tunnel->body->str, tunnel->body->len, 0, NULL);
    *reply = (struct tenure_reply){ .unsent = tunnel->fd < 0 };
    if (tunnel->status >= 400 && field_text(body, "code") && field_text(body, "error")) {
        reply->status = tunnel->status;
        reply->json = json_incref(body);
        g_strlcpy(reply->code, field_text(body, "code"), sizeof reply->code);
        g_strlcpy(reply->error, field_text(body, "error"), sizeof reply->error);
    } else if (tunnel->status) {
        g_strlcpy(reply->code, "upgrade_required", sizeof reply->code);
        g_snprintf(reply->error, sizeof reply->error,
                   "%s answered a WebSocket with an HTTP %d that is not a controller's reply", url,
                   tunnel->status);
    } else {
        g_snprintf(reply->error, sizeof reply->error, "no answer from %s: %s", url, tunnel->error);
    }
}

/* A host acts on nothing before the answer, so any controller that gives none can be passed over.
 */
static bool shake_hands(struct tunnel *tunnel, const struct tenure_client *client, const char *path,
                        struct tenure_reply *refusal)
{
    size_t first;
    const struct endpoint *endpoint = endpoint_of(client, &first);
    uint8_t nonce[KEY_BYTES] = { 0 };
    RAND_bytes(nonce, sizeof nonce);
    g_autofree char *key = g_base64_encode(nonce, sizeof nonce);
    g_autofree char *headers =
        g_strdup_printf("Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n", key);

    for (size_t i = 0; i < endpoint->url_count && !refusal->status && !interruption; i++) {
        struct tunnel_request request = {
            .url = endpoint->urls[(first + i) % endpoint->url_count].text,
            .path = path,
            .ca_file = endpoint->ca_file,
            .token = endpoint->token,
            .protocol = "websocket",
            .headers = headers,
            .connect_ms = STREAM_CONNECT_MS,
            .answer_ms = STREAM_ANSWER_MS,
            .stop_fd = signals_fd(),
        };
        if (tunnel_open(tunnel, &request))
            return true;
        read_refusal(tunnel, request.url, refusal);
        tunnel_close(tunnel);
    }
    return false;
}

struct ws_client *ws_open(const struct tenure_client *client, const char *path,
                          struct tenure_reply *refusal)
{
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = on_wanted,
        .send_callback = on_ready,
        .genmask_callback = on_mask,
        .on_msg_recv_callback = on_message,
    };
    g_autofree struct ws_client *ws = g_new0(struct ws_client, 1);
    if (!shake_hands(&ws->tunnel, client, path, refusal))
        return NULL;
    if (wslay_event_context_client_init(&ws->context, &callbacks, ws) != 0)
        g_error("out of memory for a WebSocket");
    wslay_event_config_set_max_recv_msg_length(ws->context, MESSAGE_MAX_BYTES);
    ws->sending = g_string_new(NULL);
    ws->queued = g_string_new(NULL);
    ws->heard_at_ms = monotonic_ms();
    return g_steal_pointer(&ws);
}

void ws_free(struct ws_client *ws)
{
    tunnel_close(&ws->tunnel);
    wslay_event_context_free(ws->context);
    g_queue_clear_full(&ws->messages, (GDestroyNotify)ws_message_free);
    g_string_free(ws->sending, TRUE);
    g_string_free(ws->queued, TRUE);
    g_free(ws);
}

/* Sending */

/* A failure is left for the reading side to find, since the last message may still be there. */
static void flush(struct ws_client *ws)
{
    wslay_event_send(ws->context);
    while (!ws->cannot_send && (ws->sent < ws->sending->len || ws->queued->len > 0)) {
        if (ws->sent == ws->sending->len) {
            GString *spent = g_string_truncate(ws->sending, 0);
            ws->sending = ws->queued;
            ws->queued = spent;
            ws->sent = 0;
        }
        ssize_t done =
            tunnel_write(&ws->tunnel, ws->sending->str + ws->sent, ws->sending->len - ws->sent);
        ws->cannot_send = done == TUNNEL_CLOSED;
        if (done <= 0)
            return;
        ws->sent += (size_t)done;
    }
}

static void send_message(struct ws_client *ws, uint8_t opcode, const void *bytes, size_t size)
{
    wslay_event_queue_msg(ws->context, &(struct wslay_event_msg){ opcode, bytes, size });
    flush(ws);
}

void ws_send_json(struct ws_client *ws, json_t *message)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(message);
    send_message(ws, WSLAY_TEXT_FRAME, text, strlen(text));
}

void ws_send_binary(struct ws_client *ws, const void *bytes, size_t size)
{
    send_message(ws, WSLAY_BINARY_FRAME, bytes, size);
}

bool ws_has_room(const struct ws_client *ws)
{
    return !ws->cannot_send && !ws->ending && ws->sent == ws->sending->len && !ws->queued->len;
}

/* Receiving */

static void fill(struct ws_client *ws)
{
    ssize_t got = tunnel_read(&ws->tunnel, ws->inbox, sizeof ws->inbox);
    ws->is_drained = got == TUNNEL_WAIT;
    if (got == TUNNEL_CLOSED)
        ws->ending = "the connection to the controller was cut";
    else if (ws->is_drained && monotonic_ms() - ws->heard_at_ms >= SILENCE_MAX_MS)
        ws->ending = "the controller has gone silent";
    if (got <= 0)
        return;
    ws->heard_at_ms = monotonic_ms();
    ws->inbox_bytes = (size_t)got;
    ws->inbox_taken = 0;
    if (wslay_event_recv(ws->context) != 0 || !wslay_event_get_read_enabled(ws->context))
        ws->ending = wslay_event_get_close_received(ws->context)
                         ? "the controller closed the connection"
                         : "what came from the controller is garbled";
}

struct ws_message *ws_receive(struct ws_client *ws)
{
    if (!ws->messages.length && !ws->ending)
        fill(ws);
    return g_queue_pop_head(&ws->messages);
}

void ws_message_free(struct ws_message *message)
{
    if (message)
        json_decref(message->json);
    g_free(message);
}

const char *ws_ending(const struct ws_client *ws)
{
    return ws->messages.length ? NULL : ws->ending;
}

struct pollfd ws_prepare_poll(struct ws_client *ws, bool listens, int *timeout_ms)
{
    flush(ws);
    bool writes = !ws->cannot_send && !ws->ending && !ws_has_room(ws);
    if (!listens)
        ws->heard_at_ms = monotonic_ms();
    if (listens && (!ws->is_drained || ws->ending || ws->messages.length))
        *timeout_ms = 0;
    else
        *timeout_ms = (int)CLAMP(ws->heard_at_ms + SILENCE_MAX_MS - monotonic_ms(), 0, INT_MAX);
    return (struct pollfd){ listens || writes ? ws->tunnel.fd : -1,
                            (short)((listens ? POLLIN : 0) | (writes ? POLLOUT : 0)) };
}
