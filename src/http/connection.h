/* The record that evhttp does not keep of each connection: its deadline, the memory that it takes,
 * and its rank in the pool. */
#pragma once

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <openssl/types.h>
#include <stdbool.h>
#include <stdint.h>

struct connection;
struct pool;

/* Starts the record of a bufferevent that is about to be handed to evhttp. */
void connection_open(struct pool *pool, struct bufferevent *wire, SSL *session);

/* A handler's use of a connection, from a request's arrival to its reply. The request counts
 * against the memory budget for all that time, even if the connection closes. */
struct turn {
    struct pool *pool;
    struct connection *connection; /* NULL once it has closed */
    size_t request_bytes;
    void (*closed)(struct turn *turn);
    bool urgent; /* the reply, and the connection's next request, overtake others */
};

/* The turn must stay where it is until turn_end. closed runs from the loop, and may end it. */
void turn_begin(struct turn *turn, struct pool *pool, struct evhttp_request *request,
                void (*closed)(struct turn *turn));

/* Just before the last of the reply is given to evhttp. */
void turn_end(struct turn *turn, struct evhttp_request *request);

void connection_trust(struct connection *connection);

/* evhttp does not read while a request waits for its reply, and so would not see its client leave.
 */
void connection_notice_hangup(struct connection *connection);

/* Output that the kernel has not yet taken. */
struct evbuffer *connection_output(const struct connection *connection);

/* Closes it from the loop, once the current callback has returned. */
void connection_drop(struct connection *connection);

/* For a reply that evhttp has just queued. */
void connection_send_soon(struct connection *connection);

/* Sends the error for that status, and then closes the connection. */
void connection_refuse(struct connection *connection, int status);

/* Frees the record of one that evhttp has closed. */
void connection_discard(struct connection *connection);

/* Whether urgent connections have left the others a turn lately. */
bool connections_take_turns(struct pool *pool);
