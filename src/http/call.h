/* One request that awaits its reply. A call, and every string read from it, lives until it is
 * finished by exactly one of call_reply, call_reply_json, call_fail, call_stream_end or
 * call_abort. That holds even when the client has gone: the reply is then dropped. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct call;
struct connection;
struct event_base;

/* For the server. NULL if the path or query is malformed; the request has then been answered. */
struct call *call_open(struct event_base *base, struct connection *connection);

/* "GET", "POST" and so on. HEAD reads as "GET", and its reply is sent without the body. */
const char *call_method(const struct call *call);

/* The path's segments, split and then decoded, NULL-terminated. "/" has none, and a trailing slash
 * adds none. They are valid UTF-8 without NUL, as are the query's names and values. */
char *const *call_path(const struct call *call);

/* The query as an object of strings; a bare "?flag" has the value "". Never NULL. */
json_t *call_query(const struct call *call);

/* NULL if absent. */
const char *call_header(const struct call *call, const char *name);

size_t call_body_size(const struct call *call);
const void *call_body(struct call *call, size_t *size);

/* The body as a new JSON object, whatever the Content-Type; an empty body is {} and a BOM is
 * skipped. If it is longer than max_bytes, too deep, or no such object, finishes the call with a
 * 4xx that names the cause and gives NULL. */
json_t *call_json(struct call *call, size_t max_bytes);

/* Whether a web page could have made a browser send this to a loopback port: its Host is not a
 * loopback name, or its Origin is not this server. If so, finishes the call with a 403. */
bool call_refuse_forged(struct call *call);

/* Whether its Origin header names a site other than this server. */
bool call_is_cross_origin(const struct call *call);

/* The same for every call from one IP address; 0 if the client has gone. */
uint32_t call_peer_hash(const struct call *call);

/* Has the reply say that the connection closes, and then closes it. */
void call_close_after(struct call *call);

/* Says that a known host or client uses this connection, so that it is not the one closed when
 * connections run out. */
void call_trust(struct call *call);

/* Puts the reply, and the next request on this connection, ahead of the loop's ordinary events. */
void call_make_urgent(struct call *call);

/* Leaves the connection as urgent as it was. Any other call ends that. */
void call_keep_urgency(struct call *call);

/* Attaches the handler's own state; destroy(data) runs once the call is finished. */
void call_set_data(struct call *call, void *data, GDestroyNotify destroy);

/* Calls gone(argument) once, from the loop, if the client hangs up or is dropped before the call
 * is finished. One that only closes its half has not hung up. The call must still be finished; gone
 * may do that. */
void call_watch(struct call *call, void (*gone)(void *argument), void *argument);

/* Frees the path, the query, the headers and the body, which must not be read again. For calls that
 * wait by the thousand. */
void call_forget_request(struct call *call);

void call_add_header(struct call *call, const char *name, const char *value);

/* content_type is NULL when there is no body. JSON gets a final newline, for terminals. */
void call_reply(struct call *call, int status, const char *content_type, const void *body,
                size_t size);

/* Takes the reference to body. */
void call_reply_json(struct call *call, int status, json_t *body);

/* Replies {"error": ..., "code": code}. The message may quote any bytes that the client sent. */
void call_fail(struct call *call, int status, const char *code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Starts a reply whose body follows in pieces. length is -1 if it is not known. */
void call_body_start(struct call *call, int status, const char *content_type, int64_t length);

/* Sends a piece. A client that falls too far behind is dropped, which call_watch reports. */
void call_send(struct call *call, const void *bytes, size_t size);

/* Starts a 200 of server-sent events. Comment lines keep a quiet stream open. */
void call_stream_start(struct call *call);

/* Sends one event; id and name may be NULL, and data is one line. */
void call_stream_send(struct call *call, const char *id, const char *name, const char *data);

/* Bytes sent that the client has not yet taken. */
size_t call_stream_backlog(const struct call *call);

/* Ends a reply of either kind, or a connection that has switched protocols. */
void call_stream_end(struct call *call);

/* Ends one so that the client can tell that it was cut short. */
void call_abort(struct call *call);

/* Bodies of any size, and other protocols. With a flow, the server no longer limits the call's time
 * or counts its output: the handler holds input back while the other end's backlog is high. All
 * three functions run from the loop, and may finish the call. */
struct call_flow {
    /* Says how many it took. That is all of a body's; after a switch, the rest are given again. */
    size_t (*received)(void *owner, const char *bytes, size_t size);
    void (*ended)(void *owner);   /* the request's body has all come */
    void (*drained)(void *owner); /* the backlog has gone */
    void *owner;
};

/* A flow without `ended` has no use for the request's body, which is freed. */
void call_set_flow(struct call *call, struct call_flow flow);

/* False for a request that was handed over ahead of its body, until that has come. A reply before
 * then closes the connection. */
bool call_is_whole(const struct call *call);

/* For such a request: has its body given to `received`, and then calls `ended`. */
void call_receive_body(struct call *call);

/* Or gathers it for call_body, within the usual limits, and then calls done(argument). */
void call_gather_body(struct call *call, void (*done)(void *argument), void *argument);

/* Whether the request asks to switch to this protocol. */
bool call_wants_protocol(const struct call *call, const char *protocol);

/* Answers 101. From then on `received` and call_send carry bare bytes. */
void call_switch_protocols(struct call *call, const char *protocol);

/* While input is held, `received` gets at most the rest of what was last read. */
void call_hold_input(struct call *call, bool held);
