#include "store/health.h"

#include <glib.h>

#include "base/log.h"

enum { LOG_SPACING_MS = 10000 };

void health_note_commit(struct health *health, int64_t now_ms)
{
    if (!health->up && health->outage)
        log_info("database is back");
    health->up = true;
    health->outage = REFUSAL_NONE;
    health->committed_at_ms = now_ms;
}

bool health_note_error(struct health *health, const struct error_meaning *meaning,
                       const char *words, int64_t now_ms)
{
    health->error_counts[meaning->class]++;
    if (meaning->class == ERROR_RETRY)
        return false;

    bool is_news = g_strcmp0(health->last_error, words) != 0 ||
                   (meaning->class == ERROR_OUTAGE && health->up) ||
                   now_ms - health->logged_at_ms > LOG_SPACING_MS;
    if (is_news) {
        g_free(health->last_error);
        health->last_error = g_strdup(words);
        health->logged_at_ms = now_ms;
    }
    if (meaning->class == ERROR_OUTAGE) {
        health->up = false;
        health->outage = meaning->refusal;
    }
    return is_news;
}

void health_note_tick(struct health *health, enum refusal failure, int64_t now_ms)
{
    if (failure == REFUSAL_NO_STANDBY && health->tick_failure != failure)
        log_warn("database unavailable", "error", "commits are waiting for a synchronous standby");
    health->tick_failure = failure == REFUSAL_OUTCOME_UNKNOWN ? REFUSAL_NOT_WRITING : failure;
    if (!failure)
        health->written_at_ms = now_ms;
}

enum refusal health_trouble(const struct health *health, int64_t written_since_ms)
{
    if (health->tick_failure == REFUSAL_NO_STANDBY) /* which also explains any timeouts */
        return health->tick_failure;
    if (health->outage)
        return health->outage;
    if (health->tick_failure)
        return health->tick_failure;
    return health->written_at_ms > MAX(written_since_ms, 0) ? REFUSAL_NONE : REFUSAL_NOT_WRITING;
}

void health_clear(struct health *health)
{
    g_free(health->last_error);
}
