/* How the server makes a call. Handlers need only call.h. */
#pragma once

#include "http/call.h"
#include "http/connection.h"

/* NULL if the path or query is malformed; the request has then been answered. */
struct call *call_open(struct event_base *base, struct pool *pool, struct evhttp_request *request);
