/* Keeps a socket in the kernel's poll set between requests. evhttp stops reading while a request is
 * handled, and starts again after the reply. If its event were the socket's only one, libevent
 * would take the socket out of the set and put it back: two system calls for each request. The
 * keeper is a second read event, which does nothing but be there. */
#pragma once

#include <event2/event.h>

struct poll_keeper {
    struct event *event;
    int wakes;
};

/* Whenever the connection begins to wait for a request. The keeper must start as all zero. */
void poll_keeper_arm(struct poll_keeper *keeper, struct event_base *base, evutil_socket_t socket);

/* Before the socket is closed. */
void poll_keeper_clear(struct poll_keeper *keeper);
