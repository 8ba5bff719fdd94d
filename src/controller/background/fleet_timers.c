#include "controller/background/fleet_timers.h"

#include <unistd.h>

#include <glib.h>
#include <string.h>

#include "base/duration.h"
#include "base/json.h"
#include "base/log.h"

struct fleet_timers {
    struct store *store;
    struct timing *timing;
    timers_fn *changed, *started;
    void *caller;
    struct timing flags;
    char *name;     /* of this run of this controller */
    char *document; /* the last that was learnt */
    int64_t disagreeing;
    bool stopping;
};

char *timing_from_json(struct timing *base, const json_t *object)
{
    base->renew_interval_ms = field_integer(object, "renew_interval_ms");
    base->lease_ttl_ms = field_integer(object, "lease_ttl_ms");
    base->stale_after_ms = field_integer(object, "stale_after_ms");
    base->reclaim_grace_ms = field_integer(object, "reclaim_grace_ms");
    return timing_complete(base);
}

void fleet_timers_log(const struct fleet_timers *timers)
{
    const struct timing *timing = timers->timing;
    log_info("timing", "renew_interval", DURATION_TEXT(timing->renew_interval_ms), "stale_after",
             DURATION_TEXT(timing->stale_after_ms), "lease_ttl",
             DURATION_TEXT(timing->lease_ttl_ms), "tick", DURATION_TEXT(timing->tick_ms));
    g_autofree char *window =
        g_strdup_printf("detection window %.15gs", (double)timing->detection_window_ms / 1000);
    log_info(window, "detection_window_ms", LOG_INT(timing->detection_window_ms));
}

void fleet_timers_learn(struct fleet_timers *timers, const char *document)
{
    if (timers->stopping || g_strcmp0(document, timers->document) == 0)
        return;
    g_free(timers->document);
    timers->document = g_strdup(document);

    json_auto_t *object = json_loads(document, 0, NULL);
    struct timing learnt = *timers->timing;
    g_free(timing_from_json(&learnt, object)); /* they were checked when they were set */
    if (memcmp(&learnt, timers->timing, sizeof learnt) == 0)
        return;
    *timers->timing = learnt;
    store_retime(timers->store);
    log_info("taking up the fleet's timers; see `tenure timing`");
    fleet_timers_log(timers);
    timers->changed(timers->caller);
}

bool fleet_timers_note_disagreeing(struct fleet_timers *timers, const char *count)
{
    int64_t disagreeing = g_ascii_strtoll(count, NULL, 10);
    if (disagreeing && !timers->disagreeing)
        log_warn("some controller's flags are not the fleet's timers; see `tenure timing`",
                 "controllers", count);
    bool has_fallen = disagreeing < timers->disagreeing;
    timers->disagreeing = disagreeing;
    return has_fallen && !timers->stopping;
}

int64_t fleet_timers_disagreeing(const struct fleet_timers *timers)
{
    return timers->disagreeing;
}

json_t *fleet_timers_introduction(const struct fleet_timers *timers)
{
    const struct timing *flags = &timers->flags;
    return json_pack(
        "{s:s, s:s, s:{s:I, s:I, s:I, s:I}}", "controller", timers->name, "version", TENURE_VERSION,
        "flags", "renew_interval_ms", (json_int_t)flags->renew_interval_ms, "lease_ttl_ms",
        (json_int_t)flags->lease_ttl_ms, "stale_after_ms", (json_int_t)flags->stale_after_ms,
        "reclaim_grace_ms", (json_int_t)flags->reclaim_grace_ms);
}

static void on_offered(void *caller, const struct answer *answer)
{
    (void)answer;
    struct fleet_timers *timers = caller;
    if (!timers->stopping)
        timers->started(timers->caller);
}

void fleet_timers_start(struct fleet_timers *timers, timers_fn *started)
{
    json_t *item = fleet_timers_introduction(timers);
    json_object_set_new(item, "is_starting", json_true());
    timers->started = started;
    store_submit(timers->store, OP_OFFER_FLAGS, item, on_offered, timers);
}

/* It tells an operator where to look, and is never that of another run. */
static char *make_name(void)
{
    g_autofree char *random = g_uuid_string_random();
    return g_strdup_printf("%s/pid-%d/%.8s", g_get_host_name(), (int)getpid(), random);
}

struct fleet_timers *fleet_timers_new(struct store *store, struct timing *timing,
                                      timers_fn *changed, void *caller)
{
    struct fleet_timers *timers = g_new(struct fleet_timers, 1);
    *timers = (struct fleet_timers){
        store, timing, changed, .caller = caller, .flags = *timing, .name = make_name()
    };
    return timers;
}

void fleet_timers_stop(struct fleet_timers *timers)
{
    timers->stopping = true;
}

void fleet_timers_free(struct fleet_timers *timers)
{
    g_free(timers->name);
    g_free(timers->document);
    g_free(timers);
}
