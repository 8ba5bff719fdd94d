/* libtenure gives its caller one descriptor to watch, so that it fits any event loop. A waiter
 * is that descriptor: an epoll instance over the library's sockets and a timer. The timer is on
 * CLOCK_BOOTTIME, which goes on counting while the machine is suspended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WAITER_NEVER INT64_MAX

struct waiter {
    int fd; /* an epoll instance */
    int timer_fd;
};

/* False with errno; close it either way. */
bool waiter_open(struct waiter *waiter);
void waiter_close(struct waiter *waiter);

/* Sets the epoll events wanted from fd. With none, forgets it. */
bool waiter_watch(struct waiter *waiter, int fd, uint32_t events);

/* Makes the waiter readable from that moment on, in place of the moment set before. */
void waiter_wake_at(struct waiter *waiter, int64_t at_ms);

/* Sleeps until fd is readable or a signal has been handled, or for timeout_ms unless that is -1. */
void waiter_sleep(int fd, int timeout_ms);
