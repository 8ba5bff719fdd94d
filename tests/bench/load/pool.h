/* A few connections shared by many hosts, since descriptors are limited. */
#pragma once

#include <glib.h>

#include "connection.h"

/* A place in the queue, embedded in its owner, so the queue is as bounded as the owners are. */
struct turn {
    /* Must send one request on the connection, with this callback and caller. */
    void (*send)(struct turn *turn, struct connection *connection, replied_fn *replied,
                 void *caller);
    void (*replied)(struct turn *turn, const struct reply *reply);
    GList link;
};

struct pool;

struct pool *pool_new(const struct target *target, int connections);

/* First come, first served. A turn may be queued again once its reply has come. */
void pool_queue(struct pool *pool, struct turn *turn);

/* Hangs up those that have had no request for longer than this. */
void pool_close_idle(struct pool *pool, int64_t idle_ms);

void pool_free(struct pool *pool);
