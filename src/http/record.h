/* The records of one connection and of the pool of them all. connection.c keeps both up to date,
 * and pool.c reads them to choose which connections to close. Nobody else sees them. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <openssl/types.h>
#include <stdint.h>

#include "http/poll_keeper.h"

enum phase {
    PHASE_ACCEPTED, /* evhttp has yet to make its own record */
    PHASE_IDLE,
    PHASE_READING,
    PHASE_HANDLING, /* the handler sets the deadline, if any */
    PHASE_WRITING,
    PHASE_REFUSED,
    PHASE_DROPPED,
};

/* In the order of closing. */
enum rank { RANK_UNTRUSTED, RANK_IDLE, RANK_BUSY, RANK_DROPPED, RANK_COUNT };

struct pool {
    struct event_base *base;
    int64_t idle_ms;
    GHashTable *by_wire;
    GQueue ranks[RANK_COUNT]; /* each with its oldest first */
    size_t buffered_bytes;
    struct event *over_budget;
    struct event *probe; /* of ordinary priority, to show how long such events wait */
    int64_t probed_at_ms;
};

struct connection {
    struct pool *pool;
    struct bufferevent *wire;
    SSL *session;        /* the wire's; NULL if it is plain */
    struct event *timer; /* also does what cannot be done inside evhttp's callbacks */
    struct poll_keeper keeper;
    struct turn *turn;
    GList link;
    enum phase phase;
    enum rank rank;
    int64_t accepted_ms, phase_began_ms;
    int64_t wake_at_ms;    /* 0 if the timer is not set */
    size_t moved_bytes;    /* of the request or reply under way */
    size_t parsed_bytes;   /* what evhttp keeps of a request that is still arriving */
    size_t buffered_bytes; /* that, and both buffers */
};
