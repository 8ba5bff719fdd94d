/* The server's end of a WebSocket, on a call. wslay does the framing, and answers pings. */
#pragma once

#include "http/call.h"

enum { WEBSOCKET_NORMAL = 1000, WEBSOCKET_FAILED = 1011 };

struct websocket;

/* These run inside websocket_take, and may free the websocket. */
struct websocket_events {
    void (*text)(void *owner, const char *text, size_t size);
    /* A binary message comes in pieces. An empty one is a first piece of no bytes. */
    void (*binary)(void *owner, const char *bytes, size_t size, bool is_first);
    /* `problem` is NULL if the client has closed in good order. Nothing follows. */
    void (*closed)(void *owner, const char *problem);
    void *owner;
};

/* Whether the request is a handshake of the version that we speak. */
bool websocket_is_asked_for(const struct call *call);

/* The first of the subprotocols offered that has this prefix, for the caller to g_free; or NULL. */
char *websocket_offered(const struct call *call, const char *prefix);

/* Answers the handshake, with the subprotocol if it was offered. */
struct websocket *websocket_accept(struct call *call, const char *subprotocol,
                                   struct websocket_events events);

/* A longer text message closes it. */
void websocket_limit_text(struct websocket *websocket, size_t max_bytes);

/* For the call's `received`. It stops after a few hundred messages, so that others get a turn. */
size_t websocket_take(struct websocket *websocket, const char *bytes, size_t size);

/* Takes the reference to the message. */
void websocket_send_json(struct websocket *websocket, json_t *message);
void websocket_send_binary(struct websocket *websocket, const void *bytes, size_t size);
void websocket_ping(struct websocket *websocket);
void websocket_send_close(struct websocket *websocket, int code);

/* Leaves the call to be finished. */
void websocket_free(struct websocket *websocket);
