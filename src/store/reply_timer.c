#include "store/reply_timer.h"

#include <glib.h>
#include <poll.h>

#include "base/clock.h"
#include "base/timer.h"

/* The loop counts from the time that it last read, and we may have been stalled since. */
static void set(struct reply_timer *timer, int64_t delay_ms)
{
    event_base_update_cache_time(event_get_base(timer->event));
    timer_start(timer->event, delay_ms);
}

void reply_timer_start(struct reply_timer *timer, int64_t allowed_ms)
{
    timer->due_ms = monotonic_ms() + allowed_ms;
    timer->grace_ms = allowed_ms / 2;
    set(timer, allowed_ms);
}

bool reply_timer_put_off(struct reply_timer *timer, bool our_move, int64_t now_ms)
{
    if (our_move) {
        set(timer, 0);
        return true;
    }
    /* Whatever stalled us may have stalled a server on the same machine. */
    int64_t grace_ms = MIN(now_ms - timer->due_ms, timer->grace_ms);
    timer->grace_ms = 0;
    if (grace_ms > 0)
        set(timer, grace_ms);
    return grace_ms > 0;
}

bool socket_is_ready(const struct event *event)
{
    int awaited = event ? event_pending(event, EV_READ | EV_WRITE, NULL) : 0;
    if (!awaited)
        return false;
    struct pollfd socket = { event_get_fd(event), awaited & EV_READ ? POLLIN : POLLOUT };
    return poll(&socket, 1, 0) > 0;
}
