/* All the connections of a server, and which to close when connections or memory run out. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

#include "http/arrivals.h"

struct pool *pool_new(struct event_base *base, int64_t idle_ms, struct arrivals arrivals);

/* Sends what output it can at once, and closes every connection. */
void pool_free(struct pool *pool);

/* Connections that are open and not being closed. */
int64_t pool_size(const struct pool *pool);

/* See http_server_is_sending. */
bool pool_is_sending(const struct pool *pool);

/* Closes the connection that will be missed least. False if that one is too new to judge. */
bool pool_evict(struct pool *pool);
