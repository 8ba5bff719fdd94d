#include "controller/background/schema_upgrade.h"

#include <glib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/timer.h"
#include "store/schema.h"

struct schema_upgrade {
    struct store *store;
    upgraded_fn *done;
    void *caller;
    struct event *attempt;
    int64_t began_ms;
    bool stopping;
};

static void log_versions(const char *document, int64_t took_ms)
{
    json_auto_t *plan = json_loads(document, 0, NULL);
    json_int_t schema = field_integer(plan, "to_schema"), logic = field_integer(plan, "to_logic");
    if (field_integer(plan, "from_schema") != schema || field_integer(plan, "from_logic") != logic)
        log_info("schema upgraded", "from", LOG_INT(field_integer(plan, "from_schema")), "to",
                 LOG_INT(schema), "logic", LOG_INT(logic), "took_ms", LOG_INT(took_ms));
}

static void on_attempted(void *caller, const struct answer *answer)
{
    struct schema_upgrade *upgrade = caller;
    int64_t took_ms = monotonic_ms() - upgrade->began_ms;
    if (upgrade->stopping)
        return;
    if (answer->outcome == OUTCOME_APPLIED) {
        log_versions(answer->document, took_ms);
        upgrade->done(upgrade->caller, NULL);
        return;
    }

    int64_t pause_ms = schema_retry_pause_ms(answer->refusal, took_ms);
    if (pause_ms == SCHEMA_NO_RETRY) {
        upgrade->done(upgrade->caller, answer->error);
        return;
    }
    enum refusal cause = answer->refusal;
    if (cause == REFUSAL_ROW_LOCKED) {
        log_warn("the schema's upgrade gave way, and will try again", "error", answer->error);
        cause = REFUSAL_UPGRADING;
    }
    store_refuse_waiting(upgrade->store,
                         cause == REFUSAL_OUTCOME_UNKNOWN ? REFUSAL_STORE_UNAVAILABLE : cause);
    timer_start(upgrade->attempt, pause_ms);
}

static void on_attempt(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct schema_upgrade *upgrade = argument;
    upgrade->began_ms = monotonic_ms();
    store_submit(upgrade->store, OP_UPGRADE, schema_offer(false), on_attempted, upgrade);
}

struct schema_upgrade *schema_upgrade_start(struct event_base *base, struct store *store,
                                            upgraded_fn *done, void *caller)
{
    struct schema_upgrade *upgrade = g_new(struct schema_upgrade, 1);
    *upgrade =
        (struct schema_upgrade){ store, done, caller, evtimer_new(base, on_attempt, upgrade) };
    event_active(upgrade->attempt, 0, 0);
    return upgrade;
}

void schema_upgrade_stop(struct schema_upgrade *upgrade)
{
    upgrade->stopping = true;
    event_del(upgrade->attempt);
}

void schema_upgrade_free(struct schema_upgrade *upgrade)
{
    event_free(upgrade->attempt);
    g_free(upgrade);
}
