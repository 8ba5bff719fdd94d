#include "controller/background/janitor.h"

#include <glib.h>

#include "base/timer.h"

struct janitor {
    struct store *store;
    const struct timing *timing;
    struct event *round;
    bool busy;
};

static void on_round_over(void *caller, const struct answer *answer)
{
    (void)answer; /* the next round comes soon */
    ((struct janitor *)caller)->busy = false;
}

static void on_round(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct janitor *janitor = argument;
    int64_t silent_ms = janitor->timing->urgent_deadline_ms;
    timer_start(janitor->round, silent_ms / 2);
    if (janitor->busy)
        return;
    janitor->busy = true;
    store_submit(janitor->store, OP_END_ABANDONED,
                 json_pack("{s:I}", "silent_ms", (json_int_t)silent_ms), on_round_over, janitor);
}

/* A transaction is ended once it has been silent for a renewal's deadline, which is a third of the
 * TTL at most. The next round comes within half as long again, so its locks go within half a TTL.
 */
struct janitor *janitor_start(struct event_base *base, struct store *store,
                              const struct timing *timing)
{
    struct janitor *janitor = g_new(struct janitor, 1);
    *janitor = (struct janitor){ store, timing, evtimer_new(base, on_round, janitor) };
    timer_start(janitor->round, timing->urgent_deadline_ms / 2);
    return janitor;
}

void janitor_free(struct janitor *janitor)
{
    event_free(janitor->round);
    g_free(janitor);
}
