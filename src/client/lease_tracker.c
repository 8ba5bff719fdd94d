#include "client/lease_tracker.h"

#include <string.h>
#include <sys/param.h>

enum {
    TRUSTED_PERCENT = 98, /* of the TTL: the two clocks may each be off by 1% */
    BACKOFF_DOUBLINGS = 3,
    GUESS_MIN_MS = 100,
    GUESS_MAX_MS = 10000,
    FIRST_TIMEOUT_MS = 1000,
};

/* Refusals which say that the lease is not ours, whatever the deadline says. */
static const char *const final_codes[] = { "lease_held", "released", "fenced_by_operator" };

struct lease_tracker lease_tracker_start(int64_t now_ms)
{
    return (struct lease_tracker){ .started_ms = now_ms, .attempt_ms = now_ms };
}

bool lease_tracker_may_act(const struct lease_tracker *tracker, int64_t now_ms)
{
    return !tracker->stopped && now_ms < tracker->deadline_ms;
}

/* Only a grant tells the interval. Until then both the timeout and the backoff grow with the time
 * spent asking, which suits a fleet at 200 ms as well as one at 10 s: a host that waits out its
 * predecessor's TTL asks several times in every half TTL, and is late by a sixth of it at most. */
static int64_t timeout_ms(const struct lease_tracker *tracker, int64_t now_ms)
{
    if (tracker->lease.interval_ms)
        return tracker->lease.interval_ms;
    return MIN(MAX(now_ms - tracker->started_ms, FIRST_TIMEOUT_MS), GUESS_MAX_MS);
}

static int64_t backoff_ms(const struct lease_tracker *tracker, int64_t now_ms)
{
    if (tracker->lease.interval_ms)
        return tracker->lease.interval_ms >> (BACKOFF_DOUBLINGS - tracker->failures);
    return MIN(MAX((now_ms - tracker->started_ms) / 6, GUESS_MIN_MS), GUESS_MAX_MS);
}

int64_t lease_tracker_attempt(struct lease_tracker *tracker, int64_t now_ms)
{
    if (tracker->attempting || tracker->stopped || now_ms < tracker->attempt_ms)
        return 0;
    tracker->attempting = true;
    tracker->attempt_ms = now_ms;
    return timeout_ms(tracker, now_ms);
}

void lease_tracker_granted(struct lease_tracker *tracker, const struct tenure_lease *grant,
                           int64_t now_ms, double random)
{
    struct tenure_lease lease = *grant;
    lease.sent_ms = tracker->attempt_ms;
    lease.latency_ms = now_ms - lease.sent_ms;
    /* A sandbox placed while the reply was on its way may have brought a higher one. */
    if (lease.term == tracker->lease.term)
        lease.generation = MAX(lease.generation, tracker->lease.generation);

    tracker->lease = lease;
    tracker->generation_to_send = lease.generation;
    tracker->deadline_ms = lease.sent_ms + lease.ttl_ms * TRUSTED_PERCENT / 100;
    tracker->cause = "expired";
    tracker->failures = 0;
    tracker->attempting = false;
    tracker->attempt_ms = lease.sent_ms + (int64_t)((0.5 + random) * (double)lease.interval_ms);
}

void lease_tracker_failed(struct lease_tracker *tracker, const char *code, int64_t now_ms,
                          double random)
{
    for (size_t i = 0; i < sizeof final_codes / sizeof *final_codes; i++) {
        if (strcmp(code, final_codes[i]) == 0) {
            tracker->deadline_ms = 0;
            tracker->cause = final_codes[i];
        }
    }
    tracker->attempting = false;
    if (strcmp(code, "released") == 0 && tracker->generation_to_send) {
        tracker->generation_to_send = 0;
        tracker->attempt_ms = now_ms;
        return;
    }
    double delay_ms = (double)backoff_ms(tracker, now_ms) * (1 + random) / 2;
    tracker->attempt_ms = now_ms + MAX(1, (int64_t)delay_ms);
    tracker->failures = MIN(tracker->failures + 1, BACKOFF_DOUBLINGS);
}

void lease_tracker_note_generation(struct lease_tracker *tracker, int64_t term, int64_t generation)
{
    if (term != 0 && term == tracker->lease.term)
        tracker->lease.generation = MAX(tracker->lease.generation, generation);
}

struct lease_tracker_news lease_tracker_take_news(struct lease_tracker *tracker, int64_t now_ms)
{
    struct lease_tracker_news news = { 0 };
    int64_t term = lease_tracker_may_act(tracker, now_ms) ? tracker->lease.term : 0;
    if (term == tracker->announced_term)
        return news;
    if (tracker->announced_term)
        news.fenced = term ? "new_term" : tracker->cause;
    news.regained = term != 0;
    tracker->announced_term = term;
    return news;
}

int64_t lease_tracker_due_ms(const struct lease_tracker *tracker)
{
    if (tracker->stopped)
        return INT64_MAX;
    return MIN(tracker->attempting ? INT64_MAX : tracker->attempt_ms,
               tracker->announced_term ? tracker->deadline_ms : INT64_MAX);
}
