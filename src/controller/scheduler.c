#include "controller/scheduler.h"

#include "base/clock.h"
#include "controller/changes.h"
#include "controller/demand_fields.h"
#include "controller/explain.h"
#include "controller/housekeeping.h"
#include "controller/request_digest.h"
#include "controller/schemas.h"
#include "controller/survey.h"

/* For a request that keeps losing its host to others. */
enum { GIVE_UP_MS = 10000 };

struct placement {
    struct request *request;
    placed_fn *placed;
    int64_t arrived_at_ms;
    bool may_be_repeat; /* the caller chose the id */
    bool was_told_no;   /* by the snapshot, before the re-read */
    struct earmark *earmark;
    struct no_host no_host;
};

static void placement_free(struct placement *placement)
{
    no_host_clear(&placement->no_host);
    g_free(placement);
}

static void refuse(struct placement *placement, const char *refusal)
{
    request_refuse(placement->request, refusal);
    placement_free(placement);
}

static void accept_answer(struct placement *placement, const struct answer *answer)
{
    if (answer->outcome == OUTCOME_UNKNOWN) {
        refuse(placement, "placement_unknown");
    } else if (answer->refusal && !answer_is(answer, "repeated")) {
        refuse(placement, answer->refusal);
    } else {
        placement->placed(placement->request, answer->refusal ? 200 : 201, answer->document);
        placement_free(placement);
    }
}

static void try_placing(struct placement *placement, bool just_read);

static bool is_older_than(const struct placement *placement, int64_t age_ms)
{
    return monotonic_ms() - placement->arrived_at_ms > age_ms;
}

static bool may_outlast_lock(const struct placement *placement, const struct answer *answer)
{
    return answer_is(answer, "row_locked") &&
           !is_older_than(placement, placement->request->controller->config.timing.deadline_ms);
}

static void on_read(void *caller, const char *refusal)
{
    struct placement *placement = caller;
    if (refusal)
        refuse(placement, refusal);
    else if (placement->request->controller->stopping)
        refuse(placement, "stopping");
    else
        try_placing(placement, true);
}

static void read_then_try(struct placement *placement)
{
    if (is_older_than(placement, GIVE_UP_MS))
        refuse(placement, "overloaded");
    else
        survey_after_read(placement->request->controller->survey, on_read, placement);
}

static void on_placed(void *caller, const struct answer *answer)
{
    struct placement *placement = caller;
    struct controller *controller = placement->request->controller;
    survey_end_earmark(controller->survey, placement->earmark, answer);

    if (answer_is(answer, "recheck_failed") || answer_is(answer, "unknown_host") ||
        may_outlast_lock(placement, answer)) {
        read_then_try(placement);
        return;
    }
    if (answer->outcome == OUTCOME_APPLIED) {
        changes_wake(controller->changes, "host",
                     field_text(placement->request->fields, "agent_id"));
        controller->counters.placements++;
        controller->counters.rereads_placed += placement->was_told_no;
    }
    accept_answer(placement, answer);
}

static void place_on(struct placement *placement, struct host *host, struct demand *demand)
{
    json_t *fields = placement->request->fields;
    json_object_set_new(fields, "agent_id", json_string(host->id));
    json_object_set_new(fields, "cpu", amount_from_milli(demand->size.millicpu));
    json_object_set_new(fields, "memory_mb", json_integer(demand->size.memory_mb));
    placement->earmark = earmark_take(host, demand);
    request_submit(placement->request, OP_PLACE, on_placed, placement);
}

static void say_no_host(struct placement *placement)
{
    struct counters *counters = &placement->request->controller->counters;
    counters->rereads_refused++;
    counters->refusals[placement->no_host.nearest]++;
    no_host_reply(&placement->no_host, placement->request);
    placement_free(placement);
}

static void on_looked_for_repeat(void *caller, const struct answer *answer)
{
    struct placement *placement = caller;
    if (answer_is(answer, "unknown_sandbox"))
        say_no_host(placement);
    else if (may_outlast_lock(placement, answer))
        request_submit(placement->request, OP_FIND_REPEAT, on_looked_for_repeat, placement);
    else
        accept_answer(placement, answer);
}

/* The room that a repeated request lacks may be the very room that it took the first time. */
static void refuse_unless_repeat(struct placement *placement, struct demand *demand)
{
    struct request *request = placement->request;
    const size_t *counts = fleet_judge(request->controller->fleet, demand)->counts;
    const char *trouble = housekeeping_trouble(request->controller->housekeeping);
    if (trouble && counts[EXCLUDED_STALE_HEARTBEAT] + counts[EXCLUDED_EXPIRED_LEASE]) {
        refuse(placement, trouble); /* hosts only look silent while nothing can be written */
        return;
    }
    no_host_explain(&placement->no_host, request->controller->fleet, demand);
    json_object_del(request->fields, "agent_id");
    if (placement->may_be_repeat)
        request_submit(request, OP_FIND_REPEAT, on_looked_for_repeat, placement);
    else
        say_no_host(placement);
}

static void try_placing(struct placement *placement, bool just_read)
{
    struct controller *controller = placement->request->controller;
    g_autoptr(shared_demand) demand =
        demand_from_fields(controller->fleet, placement->request->fields);
    struct host *host =
        fleet_pick(controller->fleet, demand, NULL, survey_now_ms(controller->survey));

    if (!just_read)
        placement->was_told_no = !host;
    if (host && (just_read || !survey_is_behind(controller->survey)))
        place_on(placement, host, demand);
    else if (just_read && !fleet_judge(controller->fleet, demand)->counts[ELIGIBLE])
        refuse_unless_repeat(placement, demand);
    else
        read_then_try(placement); /* room that is only earmarked may yet come free */
}

static void fill_in(json_t *fields, const struct timing *timing, bool awaited)
{
    json_object_set_new(fields, "request_digest", request_digest(sandbox_fields, fields));
    if (!json_object_get(fields, "id")) {
        g_autofree char *id = g_uuid_string_random();
        json_object_set_new(fields, "id", json_string(id));
    }
    if (!json_object_get(fields, "grace_seconds"))
        json_object_set_new(fields, "grace_seconds", amount_from_milli(timing->reclaim_grace_ms));
    if (!json_object_get(fields, "cpu"))
        json_object_set_new(fields, "default_cpu", json_true());
    if (!json_object_get(fields, "memory_mb"))
        json_object_set_new(fields, "default_memory", json_true());
    if (awaited)
        json_object_set_new(fields, "awaited", json_true());
}

void schedule_request(struct request *request, bool awaited, placed_fn *placed)
{
    struct placement *placement = g_new(struct placement, 1);
    *placement = (struct placement){ request, placed, monotonic_ms(),
                                     json_object_get(request->fields, "id") != NULL };
    fill_in(request->fields, &request->controller->config.timing, awaited);
    try_placing(placement, false);
}
