#include "faults.h"

#include <math.h>

/* Arrivals are Poisson. Lengths are uniform on a log scale, so most are short and a few are long.
 */
static const struct {
    double per_day, shortest_s, longest_s;
} kinds[] = {
    [FAULT_CUT_OFF] = { 2, 2, 600 },
    [FAULT_STALLED] = { 1, 2, 180 },
    [FAULT_DEAD] = { 0.2, 1800, 3600 },
    [FAULT_OUTAGE] = { 4, 5, 600 },
};

static struct schedule schedule_new(guint32 seed, guint32 stream, enum fault first, enum fault last)
{
    return (struct schedule){ g_rand_new_with_seed_array((guint32[]){ seed, stream }, 2), first,
                              last };
}

struct schedule schedule_for_host(guint32 seed, guint32 host)
{
    return schedule_new(seed, host + 1, FAULT_CUT_OFF, FAULT_DEAD);
}

struct schedule schedule_for_database(guint32 seed)
{
    return schedule_new(seed, 0, FAULT_OUTAGE, FAULT_OUTAGE);
}

static void draw(struct schedule *schedule)
{
    double soonest_s = INFINITY;
    for (enum fault fault = schedule->first; fault <= schedule->last; fault++) {
        double wait_s = -log(1 - g_rand_double(schedule->random)) * 86400 / kinds[fault].per_day;
        if (wait_s < soonest_s) {
            soonest_s = wait_s;
            schedule->fault = fault;
        }
    }
    double length_s =
        exp(g_rand_double_range(schedule->random, log(kinds[schedule->fault].shortest_s),
                                log(kinds[schedule->fault].longest_s)));
    schedule->from_ms = schedule->until_ms + llround(soonest_s * 1000);
    schedule->until_ms = schedule->from_ms + llround(length_s * 1000);
}

enum fault schedule_at(struct schedule *schedule, int64_t now_ms)
{
    while (now_ms >= schedule->until_ms)
        draw(schedule);
    return now_ms >= schedule->from_ms ? schedule->fault : FAULT_NONE;
}
