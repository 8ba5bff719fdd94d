#include "controller/reclaim.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "controller/demand_fields.h"
#include "controller/fields.h"
#include "controller/survey.h"

enum { SILENT_HOSTS_MAX = 500, PASS_MAX_MS = 50 };

struct action {
    struct reclaim *reclaim;
    enum operation_id operation;
    json_t *item;
    struct earmark *earmark;
};

static void count_answer(struct reclaim *reclaim)
{
    if (--reclaim->pending == 0 && reclaim->found_more)
        reclaim_run(reclaim);
}

static void on_acted(void *caller, const struct answer *answer)
{
    static const char *const messages[OPERATION_COUNT] = {
        [OP_RECLAIM_HOST] = "host reclaimed",
        [OP_MOVE] = "sandbox placed again",
        [OP_SETTLE] = "sandbox reclaimed",
        [OP_EVICT] = "sandbox stopping for a drain",
    };
    struct action *action = caller;
    struct reclaim *reclaim = action->reclaim;
    struct controller *controller = reclaim->controller;

    if (action->earmark)
        survey_end_earmark(controller->survey, action->earmark, answer);
    if (answer->outcome == OUTCOME_APPLIED) {
        controller->counters.moves += action->operation == OP_MOVE;
        controller->counters.reclaimed_hosts += action->operation == OP_RECLAIM_HOST;
        reclaim->found_more |= action->operation == OP_RECLAIM_HOST;
        log_info(messages[action->operation], "sandbox", field_text(action->item, "id"), "from",
                 field_text(action->item, "owner_agent_id"), "host",
                 field_text(action->item, "agent_id"));
    }
    json_decref(action->item);
    g_free(action);
    count_answer(reclaim);
}

static void act(struct reclaim *reclaim, enum operation_id operation, json_t *item,
                struct earmark *earmark)
{
    struct action *action = g_new(struct action, 1);
    *action = (struct action){ reclaim, operation, json_incref(item), earmark };
    reclaim->pending++;
    store_submit(reclaim->controller->store, operation, item, on_acted, action);
}

/* The owner and the generation that the decision was made on, and the host to go to, if any. */
static json_t *decision(json_t *sandbox, const struct host *target)
{
    return json_pack("{s:s, s:s, s:I, s:s*}", "id", field_text(sandbox, "id"), "owner_agent_id",
                     field_text(sandbox, "owner_agent_id"), "lease_gen",
                     field_integer(sandbox, "lease_gen"), "agent_id", target ? target->id : NULL);
}

static void move_or_settle(struct reclaim *reclaim, json_t *sandbox, struct demand *demand)
{
    struct fleet *fleet = reclaim->controller->fleet;
    int64_t now_ms = survey_now_ms(reclaim->controller->survey);
    struct host *owner = fleet_find(fleet, field_text(sandbox, "owner_agent_id"));
    bool may_stay = owner && field_flag(sandbox, "may_stay");

    if (field_flag(sandbox, "may_move")) {
        struct host *target = fleet_pick(fleet, demand, may_stay ? NULL : owner, now_ms);
        if (target) {
            act(reclaim, OP_MOVE, decision(sandbox, target), earmark_take(target, demand));
            return;
        }
        /* What a rebooted host lacks may be only the room that this sandbox has there already. */
        if (may_stay && host_exclusion(owner, demand, now_ms) == EXCLUDED_INSUFFICIENT_CAPACITY)
            act(reclaim, OP_MOVE, decision(sandbox, owner), NULL);
        else if (fleet_judge(fleet, demand)->counts[ELIGIBLE])
            return; /* room that is only earmarked may yet come free */
    }
    if (field_flag(sandbox, "may_settle"))
        act(reclaim, OP_SETTLE, decision(sandbox, NULL), NULL);
}

/* Before its deadline, a drain stops a sandbox only if there is room for it elsewhere, after those
 * that are already on their way. `room` collects what this pass has counted on. */
static void evict(struct reclaim *reclaim, json_t *sandbox, struct demand *demand, GPtrArray *room)
{
    struct controller *controller = reclaim->controller;
    const char *eviction = field_text(sandbox, "eviction");
    struct host *target = NULL;
    if (!g_str_equal(eviction, "now"))
        target = fleet_pick(controller->fleet, demand, NULL, survey_now_ms(controller->survey));
    if (target)
        g_ptr_array_add(room, earmark_take(target, demand));
    if (g_str_equal(eviction, "now") || (target && g_str_equal(eviction, "if_room")))
        act(reclaim, OP_EVICT, decision(sandbox, NULL), NULL);
}

/* The database enforces the rate across controllers; this only avoids asking in vain. */
static void reclaim_hosts(struct reclaim *reclaim, json_t *hosts)
{
    const struct config *config = &reclaim->controller->config;
    size_t most = 1 + (size_t)ceil(config->reclaim_rate * (double)config->timing.tick_ms / 1000);
    for (size_t i = 0; i < MIN(most, json_array_size(hosts)); i++)
        act(reclaim, OP_RECLAIM_HOST,
            json_pack("{s:O, s:I}", "agent_id", json_array_get(hosts, i), "spacing_ms",
                      (json_int_t)llround(1000 / config->reclaim_rate)),
            NULL);
}

static void on_due(void *caller, const struct answer *answer)
{
    struct reclaim *reclaim = caller;
    json_auto_t *due = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    json_t *sandboxes = json_object_get(due, "sandboxes");
    g_autoptr(GPtrArray) room = g_ptr_array_new_with_free_func(earmark_release);
    int64_t until_ms = monotonic_ms() + PASS_MAX_MS;

    reclaim_hosts(reclaim, json_object_get(due, "hosts"));
    for (size_t i = 0; i < json_array_size(sandboxes) && monotonic_ms() < until_ms; i++) {
        json_t *sandbox = json_array_get(sandboxes, i);
        g_autoptr(shared_demand) demand = demand_from_fields(reclaim->controller->fleet, sandbox);
        if (field_text(sandbox, "eviction"))
            evict(reclaim, sandbox, demand, room);
        else
            move_or_settle(reclaim, sandbox, demand);
    }
    count_answer(reclaim);
}

/* When many hosts are silent, passes take them in turns. */
static json_t *next_silent_hosts(struct reclaim *reclaim)
{
    const struct fleet *fleet = reclaim->controller->fleet;
    json_t *ids = json_array();
    for (unsigned left = fleet->hosts->len; left && json_array_size(ids) < SILENT_HOSTS_MAX;
         left--) {
        reclaim->next_host = (reclaim->next_host + 1) % fleet->hosts->len;
        const struct host *host = fleet->hosts->pdata[reclaim->next_host];
        if (host_is_in_trouble(host, fleet->read_at_ms))
            json_array_append_new(ids, json_string(host->id));
    }
    return ids;
}

void reclaim_run(struct reclaim *reclaim)
{
    if (reclaim->pending || reclaim->controller->stopping)
        return;
    reclaim->pending = 1;
    reclaim->found_more = false;
    store_submit(reclaim->controller->store, OP_FIND_DUE,
                 json_pack("{s:o}", "silent_hosts", next_silent_hosts(reclaim)), on_due, reclaim);
}
