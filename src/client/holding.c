#include "client/holding.h"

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

struct holding holding_start(int64_t now_ms)
{
    return (struct holding){ .started_ms = now_ms, .attempt_ms = now_ms };
}

bool holding_may_act(const struct holding *holding, int64_t now_ms)
{
    return !holding->stopped && now_ms < holding->deadline_ms;
}

/* Only a grant tells the interval. Until then both the timeout and the backoff grow with the time
 * spent asking, which suits a fleet at 200 ms as well as one at 10 s: a host that waits out its
 * predecessor's TTL asks several times in every half TTL, and is late by a sixth of it at most. */
static int64_t timeout_ms(const struct holding *holding, int64_t now_ms)
{
    if (holding->lease.interval_ms)
        return holding->lease.interval_ms;
    return MIN(MAX(now_ms - holding->started_ms, FIRST_TIMEOUT_MS), GUESS_MAX_MS);
}

static int64_t backoff_ms(const struct holding *holding, int64_t now_ms)
{
    if (holding->lease.interval_ms)
        return holding->lease.interval_ms >> (BACKOFF_DOUBLINGS - holding->failures);
    return MIN(MAX((now_ms - holding->started_ms) / 6, GUESS_MIN_MS), GUESS_MAX_MS);
}

int64_t holding_attempt(struct holding *holding, int64_t now_ms)
{
    if (holding->attempting || holding->stopped || now_ms < holding->attempt_ms)
        return 0;
    holding->attempting = true;
    holding->attempt_ms = now_ms;
    return timeout_ms(holding, now_ms);
}

void holding_granted(struct holding *holding, const struct tenure_lease *grant, int64_t now_ms,
                     double random)
{
    struct tenure_lease lease = *grant;
    lease.sent_ms = holding->attempt_ms;
    lease.latency_ms = now_ms - lease.sent_ms;
    /* A sandbox placed while the reply was on its way may have brought a higher one. */
    if (lease.term == holding->lease.term)
        lease.generation = MAX(lease.generation, holding->lease.generation);

    holding->lease = lease;
    holding->named = lease.generation;
    holding->deadline_ms = lease.sent_ms + lease.ttl_ms * TRUSTED_PERCENT / 100;
    holding->cause = "expired";
    holding->failures = 0;
    holding->attempting = false;
    holding->attempt_ms = lease.sent_ms + (int64_t)((0.5 + random) * (double)lease.interval_ms);
}

void holding_failed(struct holding *holding, const char *code, int64_t now_ms, double random)
{
    for (size_t i = 0; i < sizeof final_codes / sizeof *final_codes; i++) {
        if (strcmp(code, final_codes[i]) == 0) {
            holding->deadline_ms = 0;
            holding->cause = final_codes[i];
        }
    }
    holding->attempting = false;
    if (strcmp(code, "released") == 0 && holding->named) {
        holding->named = 0;
        holding->attempt_ms = now_ms;
        return;
    }
    double delay_ms = (double)backoff_ms(holding, now_ms) * (1 + random) / 2;
    holding->attempt_ms = now_ms + MAX(1, (int64_t)delay_ms);
    holding->failures = MIN(holding->failures + 1, BACKOFF_DOUBLINGS);
}

void holding_note_generation(struct holding *holding, int64_t term, int64_t generation)
{
    if (term != 0 && term == holding->lease.term)
        holding->lease.generation = MAX(holding->lease.generation, generation);
}

struct holding_news holding_take_news(struct holding *holding, int64_t now_ms)
{
    struct holding_news news = { 0 };
    int64_t term = holding_may_act(holding, now_ms) ? holding->lease.term : 0;
    if (term == holding->announced_term)
        return news;
    if (holding->announced_term)
        news.fenced = term ? "new_term" : holding->cause;
    news.regained = term != 0;
    holding->announced_term = term;
    return news;
}

int64_t holding_due_ms(const struct holding *holding)
{
    if (holding->stopped)
        return INT64_MAX;
    return MIN(holding->attempting ? INT64_MAX : holding->attempt_ms,
               holding->announced_term ? holding->deadline_ms : INT64_MAX);
}
