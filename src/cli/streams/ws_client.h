/* The client's end of a WebSocket to a controller. stream/tunnel.h connects, and wslay does the
 * framing and answers pings. Once open it never blocks: the owner's loop takes messages one at a
 * time and polls. It reads only when asked for a message, so an owner that stops asking slows the
 * sender. Each belongs to one thread. */
#pragma once

#include <glib.h>
#include <poll.h>
#include <tenure/client.h>

struct ws_client;

struct ws_message {
    json_t *json;       /* of a text message; NULL for a binary one */
    size_t size, taken; /* `taken` is the owner's to use */
    uint8_t bytes[];
};

/* Tries each controller until one answers. NULL, with the cause in a zeroed reply that the caller
 * frees, if that is a refusal, or if none does, or after a caught signal. */
struct ws_client *ws_open(const struct tenure_client *client, const char *path,
                          struct tenure_reply *refusal);

/* Hangs up. */
void ws_free(struct ws_client *ws);

/* Each queues a message. ws_send_json takes the reference. */
void ws_send_json(struct ws_client *ws, json_t *message);
void ws_send_binary(struct ws_client *ws, const void *bytes, size_t size);

/* Whether all that was queued has left. Queue bulk data only then, to keep the queue bounded. */
bool ws_has_room(const struct ws_client *ws);

/* The next message, or NULL if there is none now. */
struct ws_message *ws_receive(struct ws_client *ws);
void ws_message_free(struct ws_message *message);

/* NULL while more messages may come, and after that the cause in words. */
const char *ws_ending(const struct ws_client *ws);

/* Sends what it can, and says what to poll for, for no longer than *timeout_ms. Pass `listens` if
 * the owner would take another message. */
struct pollfd ws_prepare_poll(struct ws_client *ws, bool listens, int *timeout_ms);

typedef struct ws_client WsClient;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsClient, ws_free)
