/* One client's connection: its requests in turn, its deadline, the memory that it takes, and its
 * rank in the pool. A connection is freed only from the loop, never inside a call to it. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>
#include <stdint.h>

#include "http/parser.h"

struct connection;
struct pool;

/* Takes the socket; tls may be NULL. */
void connection_open(struct pool *pool, int fd, SSL_CTX *tls);

/* A handler's use of a connection, from a request's arrival to its reply. The request counts
 * against the memory budget for all that time, even if the connection closes. */
struct turn {
    struct pool *pool;
    struct connection *connection; /* NULL once it has closed */
    struct message message;
    size_t request_bytes;
    bool is_whole; /* the body has all been read */
    bool urgent;   /* the reply, and the connection's next request, overtake others */
    bool neutral;  /* they do if that was so before this request */
    bool watched;  /* a hangup matters */
    bool held;     /* no input is to be passed on just now */
    char probe;    /* a byte that can be sent whatever the reply turns out to be; or 0 */

    /* All run from the loop, and may end the turn. */
    void (*closed)(struct turn *turn);
    size_t (*received)(struct turn *turn, const char *bytes, size_t size); /* see call_flow */
    void (*ended)(struct turn *turn);
    void (*drained)(struct turn *turn);
};

/* The four functions must be set, and the turn must stay where it is until turn_end. */
void turn_begin(struct turn *turn, struct connection *connection);

/* Frees it, and gives its share of the budget back. */
void turn_forget_body(struct turn *turn);

/* Once the last of the reply has been written. */
void turn_end(struct turn *turn, bool closes);

enum intake {
    INTAKE_GATHER, /* the rest of the body goes into the message */
    INTAKE_PASS,   /* it goes to `received` */
    INTAKE_RAW,    /* as does all that follows the request */
};

void connection_take_in(struct connection *connection, enum intake intake);

/* After the turn's `watched` or `held` has changed. */
void connection_resume(struct connection *connection);

void connection_trust(struct connection *connection);

uint32_t connection_peer_hash(const struct connection *connection);

/* Says that the handler bounds this connection's buffers and time from now until its reply ends. */
void connection_flow(struct connection *connection);

void connection_write(struct connection *connection, const void *bytes, size_t size);

/* Output that the kernel has not yet taken. */
size_t connection_backlog(const struct connection *connection);

/* Both close it from the loop, once the current callback has returned; the second with a reset. */
void connection_drop(struct connection *connection);
void connection_reset(struct connection *connection);

/* Closes it once its output has gone. Nothing more can be written, and the turn is told `closed`.
 */
void connection_close_when_sent(struct connection *connection);

/* Sends the error for that status, and then closes the connection. */
void connection_refuse(struct connection *connection, int status);

/* Closes it now. It must have no turn. */
void connection_discard(struct connection *connection);

/* Whether urgent connections have left the others a turn lately. */
bool connections_take_turns(struct pool *pool);
