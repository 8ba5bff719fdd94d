#include "controller/power/power_fencer.h"

#include <glib.h>
#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "controller/config.h"
#include "controller/power/fence_agent.h"

/* Each is a Python process, on the machine that serves renewals. */
enum { ATTEMPTS_MAX = 8 };

struct power_fencer {
    struct store *store;
    const struct config *config;
    struct counters *counters;
    GPtrArray *attempts;
    int64_t look_at_ms;
    bool looking, stopping;
};

struct fence_attempt {
    struct power_fencer *fencer;
    char *host;
    int64_t deadline_ms;
    int64_t number;            /* 0 until the database has given it to us */
    struct fence_agent *agent; /* likewise */
    bool reporting;
};

static void attempt_free(void *data)
{
    struct fence_attempt *attempt = data;
    g_clear_pointer(&attempt->agent, fence_agent_free);
    g_free(attempt->host);
    g_free(attempt);
}

static json_t *report_of(const struct power_fencer *fencer, const char *host, int64_t number,
                         const char *failure)
{
    return json_pack("{s:s, s:I, s:s*, s:I}", "agent_id", host, "attempt", (json_int_t)number,
                     "failure", failure, "pause_ms", (json_int_t)fencer->config->fence_timeout_ms);
}

/* An "off" is too dear to lose to a moment's outage, so it is repeated until it is answered. */
static void on_reported(void *caller, const struct answer *answer)
{
    struct fence_attempt *attempt = caller;
    struct power_fencer *fencer = attempt->fencer;
    attempt->reporting = false;
    if (answer->from_store)
        return;

    json_auto_t *ending = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    if (field_text(ending, "failure")) {
        log_error("power fence failed", "host", attempt->host, "error",
                  field_text(ending, "failure"));
    } else if (ending) {
        log_info("host switched off", "host", attempt->host);
        fencer->counters->switched_off++;
    }
    fencer->look_at_ms = 0;
    g_ptr_array_remove(fencer->attempts, attempt);
}

static void report_if_ended(struct fence_attempt *attempt)
{
    struct power_fencer *fencer = attempt->fencer;
    const char *failure;
    if (!attempt->agent || attempt->reporting)
        return;
    if (!fence_agent_has_ended(attempt->agent, &failure)) {
        if (!fencer->stopping)
            return;
        g_clear_pointer(&attempt->agent, fence_agent_free);
        failure = "its controller was stopped";
    }
    attempt->reporting = true;
    store_submit(fencer->store, OP_END_POWER_FENCE,
                 report_of(fencer, attempt->host, attempt->number, failure), on_reported, attempt);
}

/* If the outcome is unknown, nothing is run. Should the attempt have begun, it runs out. */
static void on_begun(void *caller, const struct answer *answer)
{
    struct fence_attempt *attempt = caller;
    struct power_fencer *fencer = attempt->fencer;
    if (answer->outcome != OUTCOME_APPLIED || fencer->stopping) {
        g_ptr_array_remove(fencer->attempts, attempt);
        return;
    }
    json_auto_t *begun = json_loads(answer->document, 0, NULL);
    log_warn("switching a host off", "host", attempt->host);
    attempt->number = field_integer(begun, "attempt");
    attempt->agent =
        fence_agent_start(fencer->config->fence_command, fencer->config->fence_options,
                          attempt->host, json_object_get(begun, "target"), attempt->deadline_ms);
}

/* Our deadline counts from before we ask, so it comes before the one that the database keeps. */
static void begin(struct power_fencer *fencer, const char *host)
{
    const struct config *config = fencer->config;
    struct fence_attempt *attempt = g_new(struct fence_attempt, 1);
    *attempt =
        (struct fence_attempt){ fencer, g_strdup(host), boottime_ms() + config->fence_timeout_ms };
    g_ptr_array_add(fencer->attempts, attempt);
    store_submit(fencer->store, OP_BEGIN_POWER_FENCE,
                 json_pack("{s:s, s:I, s:I}", "agent_id", host, "spacing_ms",
                           (json_int_t)llround(1000 / config->reclaim_rate), "timeout_ms",
                           (json_int_t)config->fence_timeout_ms),
                 on_begun, attempt);
}

static void on_found(void *caller, const struct answer *answer)
{
    struct power_fencer *fencer = caller;
    fencer->looking = false;
    if (answer->refusal || fencer->stopping)
        return;
    json_auto_t *found = json_loads(answer->document, 0, NULL);
    fencer->counters->unconfirmed = (uint64_t)field_integer(found, "unconfirmed");
    fencer->counters->failing_power_fences = (uint64_t)field_integer(found, "failing");

    size_t i;
    json_t *each;
    json_array_foreach (json_object_get(found, "abandoned"), i, each)
        store_submit(fencer->store, OP_END_POWER_FENCE,
                     report_of(fencer, field_text(each, "agent_id"), field_integer(each, "attempt"),
                               "its controller did not report in time"),
                     NULL, NULL);
    json_array_foreach (json_object_get(found, "due"), i, each) {
        if (!fencer->config->fence_command || fencer->attempts->len >= ATTEMPTS_MAX)
            break;
        begin(fencer, json_string_value(each));
        fencer->look_at_ms = 0; /* the rate limit may turn it away until a later tick */
    }
}

static void report_ended(struct power_fencer *fencer)
{
    for (unsigned i = 0; i < fencer->attempts->len; i++)
        report_if_ended(fencer->attempts->pdata[i]);
}

/* Looking reads every lease, so while no host is due it is done only once a renew interval. */
void power_fencer_run(struct power_fencer *fencer)
{
    report_ended(fencer);
    if (fencer->looking || monotonic_ms() < fencer->look_at_ms)
        return;
    fencer->looking = true;
    fencer->look_at_ms = monotonic_ms() + fencer->config->timing.renew_interval_ms;
    store_submit(fencer->store, OP_FIND_UNCONFIRMED, json_object(), on_found, fencer);
}

struct power_fencer *power_fencer_new(struct store *store, const struct config *config,
                                      struct counters *counters)
{
    struct power_fencer *fencer = g_new(struct power_fencer, 1);
    *fencer = (struct power_fencer){ store, config, counters,
                                     g_ptr_array_new_with_free_func(attempt_free) };
    return fencer;
}

void power_fencer_stop(struct power_fencer *fencer)
{
    fencer->stopping = true;
    report_ended(fencer);
}

void power_fencer_free(struct power_fencer *fencer)
{
    g_ptr_array_unref(fencer->attempts);
    g_free(fencer);
}
