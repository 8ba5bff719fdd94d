#include "controller/api/turnstile.h"

#include "base/timer.h"

/* The rest grows with the body, since so does what the database and the host do with it next. */
enum { SMALL_BYTES = 32 << 10, BYTES_PER_MS = 5 << 10, WAITING_MAX_BYTES = 32 << 20 };

struct turnstile {
    void (*pass)(struct request *request);
    GQueue waiting;
    size_t waiting_bytes;
    struct event *rest;
};

static void on_rested(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct turnstile *turnstile = argument;
    struct request *request = g_queue_pop_head(&turnstile->waiting);
    if (!request)
        return;
    size_t bytes = call_body_size(request->call);
    turnstile->waiting_bytes -= bytes;
    if (request_is_revoked(request))
        request_refuse(request, REFUSAL_INVALID_TOKEN);
    else
        turnstile->pass(request);

    /* The rest counts from now, and not from when the loop last looked at the clock. */
    event_base_update_cache_time(event_get_base(turnstile->rest));
    timer_start(turnstile->rest, (int64_t)(bytes / BYTES_PER_MS));
}

void turnstile_enter(struct turnstile *turnstile, struct request *request)
{
    size_t bytes = call_body_size(request->call);
    if (bytes <= SMALL_BYTES) {
        turnstile->pass(request);
    } else if (turnstile->waiting_bytes >= WAITING_MAX_BYTES) {
        request_refuse(request, REFUSAL_OVERLOADED);
    } else {
        turnstile->waiting_bytes += bytes;
        g_queue_push_tail(&turnstile->waiting, request);
        if (!evtimer_pending(turnstile->rest, NULL))
            timer_start(turnstile->rest, 0);
    }
}

struct turnstile *turnstile_new(struct event_base *base, void (*pass)(struct request *request))
{
    struct turnstile *turnstile = g_new(struct turnstile, 1);
    *turnstile = (struct turnstile){ pass, .rest = evtimer_new(base, on_rested, turnstile) };
    return turnstile;
}

void turnstile_stop(struct turnstile *turnstile)
{
    for (struct request *request; (request = g_queue_pop_head(&turnstile->waiting));)
        request_refuse(request, REFUSAL_STOPPING);
}

void turnstile_free(struct turnstile *turnstile)
{
    event_free(turnstile->rest);
    g_free(turnstile);
}
