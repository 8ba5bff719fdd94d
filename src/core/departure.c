#include "core/departure.h"

#include <glib.h>
#include <string.h>

/* A newcomer takes the place of whoever has been silent longest. */
static struct prober *find_prober(struct departure *departure, uint32_t address)
{
    struct prober *oldest = departure->probers;
    for (size_t i = 0; i < DEPARTURE_PROBERS; i++) {
        struct prober *prober = &departure->probers[i];
        if (prober->asked_at_ms && prober->address == address)
            return prober;
        if (prober->asked_at_ms < oldest->asked_at_ms)
            oldest = prober;
    }
    *oldest = (struct prober){ address };
    return oldest;
}

void departure_note_probe(struct departure *departure, uint32_t address, int64_t now_ms)
{
    struct prober *prober = find_prober(departure, address);
    int64_t gap_ms = prober->asked_at_ms ? now_ms - prober->asked_at_ms : 0;
    memmove(prober->gaps_ms + 1, prober->gaps_ms, sizeof prober->gaps_ms - sizeof gap_ms);
    prober->gaps_ms[0] = gap_ms < DEPARTURE_IDLE_MS ? gap_ms : 0;
    prober->asked_at_ms = now_ms;
}

/* The longest gap is its interval, since something else on its machine may ask in between. */
static int64_t noticed_at_ms(const struct prober *prober)
{
    int64_t interval_ms = 0;
    for (size_t i = 0; i < DEPARTURE_GAPS; i++)
        interval_ms = MAX(interval_ms, prober->gaps_ms[i]);
    return prober->asked_at_ms + DEPARTURE_CHECKS * interval_ms;
}

static bool was_called_within(const struct departure *departure, int64_t span_ms, int64_t now_ms)
{
    return departure->called_at_ms && now_ms < departure->called_at_ms + span_ms;
}

void departure_begin(struct departure *departure, int64_t grace_ms, int64_t now_ms)
{
    departure->stage = DEPARTURE_SERVING;
    departure->refuse_at_ms = now_ms + grace_ms / 2;
    departure->end_at_ms = now_ms + grace_ms;
    for (size_t i = 0; i < DEPARTURE_PROBERS; i++)
        departure->noticed_at_ms =
            MAX(departure->noticed_at_ms, noticed_at_ms(&departure->probers[i]));
}

void departure_step(struct departure *departure, bool is_sending, int64_t now_ms)
{
    bool is_busy = departure->calls > 0 || is_sending;
    bool takes_calls = now_ms < departure->refuse_at_ms;
    bool is_unnoticed = now_ms < departure->noticed_at_ms;
    bool expects_calls =
        takes_calls &&
        was_called_within(departure, is_unnoticed ? DEPARTURE_IDLE_MS : DEPARTURE_QUIET_MS, now_ms);

    if (now_ms >= departure->end_at_ms || !(is_busy || expects_calls))
        departure->stage = DEPARTURE_OVER;
    else
        departure->stage = takes_calls ? DEPARTURE_SERVING : DEPARTURE_REFUSING;
}
