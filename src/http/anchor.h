/* Keeps a socket in the kernel's poll set. evhttp stops reading while a request is handled, which
 * would otherwise take the socket out and put it back: two system calls for each request. */
#pragma once

#include <event2/event.h>

struct anchor {
    struct event *event;
    int wakes;
};

/* Whenever the connection begins to wait for a request. The anchor must start as all zero. */
void anchor_set(struct anchor *anchor, struct event_base *base, evutil_socket_t socket);

/* Before the socket is closed. */
void anchor_clear(struct anchor *anchor);
