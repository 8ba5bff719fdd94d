/* The records of one connection and of the pool of them all. connection.c keeps both up to date,
 * and pool.c reads them to choose which connections to close. Nobody else sees them. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdint.h>

#include "http/arrivals.h"
#include "http/parser.h"
#include "http/wire.h"

enum phase {
    PHASE_IDLE,
    PHASE_READING,   /* into memory */
    PHASE_HANDLING,  /* from here on the handler sets the deadline, if any */
    PHASE_UPLOADING, /* the body goes to the handler as it comes */
    PHASE_SWITCHED,  /* and so does everything, in another protocol */
    PHASE_WRITING,
    PHASE_CLOSING, /* input is thrown away: closing over it would reset, and lose the reply */
    PHASE_DROPPED,
};

/* In the order of closing. */
enum rank { RANK_UNTRUSTED, RANK_IDLE, RANK_BUSY, RANK_FLOWING, RANK_DROPPED, RANK_COUNT };

struct pool {
    struct event_base *base;
    int64_t idle_ms;
    struct arrivals arrivals;
    GQueue ranks[RANK_COUNT]; /* each with its oldest first */
    size_t buffered_bytes;
    struct event *over_budget;
    struct event *probe; /* of ordinary priority, to show how long such events wait */
    int64_t probed_at_ms;
};

struct connection {
    struct pool *pool;
    struct wire wire;
    struct parser parser;
    struct evbuffer *waiting; /* input that came before its time; NULL until there is some */
    struct event *timer;
    struct turn *turn;
    GList link;
    enum phase phase;
    enum rank rank;
    int64_t accepted_ms, phase_began_ms;
    int64_t wake_at_ms;       /* 0 if the timer is not set */
    int64_t ended_at_ms;      /* when input ended under a request that was waiting; or 0 */
    uint64_t sent_before;     /* this phase */
    size_t read_bytes;        /* in this phase */
    size_t buffered_bytes;    /* its share of the pool's */
    size_t undelivered_bytes; /* when this phase began, if it has switched */
    bool urgent;              /* its last request was, neutral ones aside */
    bool has_switched;        /* to another protocol */
    bool sent_ahead;          /* the first byte of the next reply has gone already */
    bool closes;              /* once the reply has gone */
};
