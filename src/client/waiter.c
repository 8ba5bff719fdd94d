#include "client/waiter.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include <tenure/client.h>

int64_t tenure_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool waiter_open(struct waiter *waiter)
{
    waiter->fd = epoll_create1(EPOLL_CLOEXEC);
    waiter->timer_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    return waiter->fd >= 0 && waiter->timer_fd >= 0 &&
           waiter_watch(waiter, waiter->timer_fd, EPOLLIN);
}

void waiter_close(struct waiter *waiter)
{
    if (waiter->fd >= 0)
        close(waiter->fd);
    if (waiter->timer_fd >= 0)
        close(waiter->timer_fd);
}

bool waiter_watch(struct waiter *waiter, int fd, uint32_t events)
{
    struct epoll_event event = { .events = events, .data.fd = fd };
    epoll_ctl(waiter->fd, EPOLL_CTL_DEL, fd, NULL);
    return events == 0 || epoll_ctl(waiter->fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

void waiter_wake_at(struct waiter *waiter, int64_t at_ms)
{
    /* Zero disarms, hence the extra nanosecond. Setting the timer also clears an old expiry. */
    struct itimerspec when = { 0 };
    if (at_ms != WAITER_NEVER)
        when.it_value = (struct timespec){ at_ms / 1000, at_ms % 1000 * 1000000 + 1 };
    timerfd_settime(waiter->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void waiter_sleep(int fd, int timeout_ms)
{
    poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms);
}
