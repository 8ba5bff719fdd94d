#include "core/timing.h"

#include <glib.h>

#include "base/duration.h"

char *timing_complete(struct timing *timing)
{
    int64_t interval_ms = timing->renew_interval_ms;
    if (!timing->lease_ttl_ms)
        timing->lease_ttl_ms = 6 * interval_ms;
    if (!timing->stale_after_ms)
        timing->stale_after_ms = 3 * interval_ms;
    timing->tick_ms = MAX(50, interval_ms / 20);
    timing->detection_window_ms = timing->lease_ttl_ms + timing->tick_ms;
    timing->deadline_ms = CLAMP(interval_ms, 2000, 5000);
    timing->urgent_deadline_ms = CLAMP(timing->lease_ttl_ms / 3, 500, 5000);

    if (timing->lease_ttl_ms < 3 * interval_ms)
        return g_strdup_printf("--lease-ttl %s is under three times --renew-interval %s, so one "
                               "lost renewal could fence a healthy host; use at least %s",
                               DURATION_TEXT(timing->lease_ttl_ms), DURATION_TEXT(interval_ms),
                               DURATION_TEXT(3 * interval_ms));
    if (2 * timing->stale_after_ms <= 3 * interval_ms)
        return g_strdup_printf("--stale-after %s is within the 1.5 times --renew-interval %s that "
                               "may pass between heartbeats, so healthy hosts would go stale; "
                               "use more than %s",
                               DURATION_TEXT(timing->stale_after_ms), DURATION_TEXT(interval_ms),
                               DURATION_TEXT(3 * interval_ms / 2));
    return NULL;
}

int64_t fleet_clock_step_ms(const struct timing *timing, int64_t since_read_ms)
{
    return since_read_ms >= 0 && since_read_ms <= 3 * timing->tick_ms ? since_read_ms : 0;
}
