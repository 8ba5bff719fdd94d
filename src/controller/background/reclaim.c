#include "controller/background/reclaim.h"

#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "controller/placement/demand_fields.h"

enum { SILENT_HOSTS_MAX = 500, PASS_MAX_MS = 50 };

struct reclaim {
    struct store *store;
    const struct fleet *fleet;
    struct queue *queue;
    struct placer *placer;
    const struct timing *timing;
    double hosts_per_second;
    struct counters *counters;

    size_t awaited;     /* answers, by the present pass */
    unsigned next_host; /* where the next pass starts looking */
    bool found_more;    /* this pass has made more due */
    bool stopping;
};

/* One step for one host or sandbox. */
struct reclaim_step {
    struct reclaim *reclaim;
    enum operation_id operation;
    json_t *subject; /* as find_due.sql gave it */
};

static struct reclaim_step *step_new(struct reclaim *reclaim, enum operation_id operation,
                                     json_t *subject)
{
    struct reclaim_step *step = g_new(struct reclaim_step, 1);
    *step = (struct reclaim_step){ reclaim, operation, json_incref(subject) };
    reclaim->awaited++;
    return step;
}

static void count_answer(struct reclaim *reclaim)
{
    if (--reclaim->awaited == 0 && reclaim->found_more)
        reclaim_run(reclaim);
}

static void step_free(struct reclaim_step *step)
{
    struct reclaim *reclaim = step->reclaim;
    json_decref(step->subject);
    g_free(step);
    count_answer(reclaim);
}

static void log_step(const char *message, json_t *sandbox, const char *host)
{
    log_info(message, "sandbox", field_text(sandbox, "id"), "from",
             field_text(sandbox, "owner_agent_id"), "host", host);
}

static void on_host_reclaimed(void *caller, const struct answer *answer)
{
    struct reclaim_step *step = caller;
    if (answer->outcome == OUTCOME_APPLIED) {
        step->reclaim->counters->reclaimed_hosts++;
        step->reclaim->found_more = true;
        log_info("host reclaimed", "host", json_string_value(step->subject));
    }
    step_free(step);
}

/* The database enforces the rate across controllers; this only avoids asking in vain. */
static void reclaim_hosts(struct reclaim *reclaim, json_t *ids)
{
    double rate = reclaim->hosts_per_second;
    size_t most = 1 + (size_t)ceil(rate * (double)reclaim->timing->tick_ms / 1000);
    for (size_t i = 0; i < MIN(most, json_array_size(ids)); i++) {
        json_t *id = json_array_get(ids, i);
        store_submit(
            reclaim->store, OP_RECLAIM_HOST,
            json_pack("{s:O, s:I}", "agent_id", id, "spacing_ms", (json_int_t)llround(1000 / rate)),
            on_host_reclaimed, step_new(reclaim, OP_RECLAIM_HOST, id));
    }
}

static void on_sandbox_changed(void *caller, const struct answer *answer)
{
    struct reclaim_step *step = caller;
    if (answer->outcome == OUTCOME_APPLIED)
        log_step(step->operation == OP_SETTLE ? "sandbox reclaimed"
                                              : "sandbox stopping for a drain",
                 step->subject, NULL);
    step_free(step);
}

/* The write is scoped by the owner and the generation that the decision was made on. */
static void change_sandbox(struct reclaim *reclaim, enum operation_id operation, json_t *sandbox)
{
    static const char *const scope[] = { "id", "owner_agent_id", "lease_gen", NULL };
    store_submit(reclaim->store, operation, fields_picked(sandbox, scope), on_sandbox_changed,
                 step_new(reclaim, operation, sandbox));
}

/* To settle is to become lost, failed or deleted: the fate of a sandbox that goes nowhere else. */
static void settle_if_due(struct reclaim *reclaim, json_t *sandbox)
{
    if (field_flag(sandbox, "may_settle"))
        change_sandbox(reclaim, OP_SETTLE, sandbox);
}

/* In the queue it has room kept for it, and gets that without waiting for a tick. */
static void wait_for_room(struct reclaim *reclaim, json_t *sandbox)
{
    struct queue_entry like = { (char *)field_text(sandbox, "id"),
                                field_integer(sandbox, "lease_gen"),
                                .owner_id = (char *)field_text(sandbox, "owner_agent_id") };
    g_autofree char *key = json_dumps(json_object_get(sandbox, "demand"), JSON_REAL_PRECISION(15));
    struct queue_entry *waiter = queue_find(reclaim->queue, like.id);
    if (waiter && !g_str_equal(waiter->line->key, key))
        queue_remove(reclaim->queue, waiter); /* a drain has stopped it since */
    queue_add(reclaim->queue, &like, field_text(sandbox, "waits_in"), key, demand_from_text);
}

static void on_moved(void *caller, const struct placement_result *result)
{
    struct reclaim_step *step = caller;
    struct queue *queue = step->reclaim->queue;
    struct queue_entry *waiter = queue_find(queue, field_text(step->subject, "id"));
    if (result->kind == PLACEMENT_MADE) {
        log_step("sandbox placed again", step->subject, result->host_id);
        queue_remove(queue, waiter);
    } else if (waiter) {
        queue_put_back(queue, waiter);
    }
    if (result->kind == PLACEMENT_NO_HOST)
        settle_if_due(step->reclaim, step->subject);
    step_free(step);
}

static void move(struct reclaim *reclaim, json_t *sandbox, struct demand *demand)
{
    struct moving_sandbox moving = { demand, field_text(sandbox, "id"),
                                     field_text(sandbox, "owner_agent_id"),
                                     field_integer(sandbox, "lease_gen"),
                                     field_flag(sandbox, "may_stay") };
    struct queue_entry *waiter = queue_find(reclaim->queue, moving.id);
    bool is_being_placed = waiter && !waiter->in_line;
    if (field_text(sandbox, "waits_in"))
        wait_for_room(reclaim, sandbox);
    if (is_being_placed)
        return;
    if ((waiter = queue_find(reclaim->queue, moving.id)))
        queue_take_out(waiter);
    placer_move(reclaim->placer, &moving, on_moved, step_new(reclaim, OP_MOVE, sandbox));
}

/* Past its deadline a drain stops a sandbox "now". Before that it does so only "if_room" is free
 * elsewhere, once the sandboxes whose eviction is "under_way" have had theirs. `room` collects what
 * this pass has counted on. Meanwhile it stands in the queue, which would otherwise take all room
 * first. */
static void evict(struct reclaim *reclaim, json_t *sandbox, struct demand *demand, GPtrArray *room)
{
    const char *eviction = field_text(sandbox, "eviction");
    bool now = g_str_equal(eviction, "now");
    struct pending_placement *pending =
        now ? NULL
            : placer_set_aside(reclaim->placer, demand, field_text(sandbox, "owner_agent_id"));
    if (!now) {
        json_object_set_new(json_object_get(sandbox, "demand"), "is_early", json_true());
        wait_for_room(reclaim, sandbox);
    }
    if (pending)
        g_ptr_array_add(room, pending);
    if (now || (pending && g_str_equal(eviction, "if_room")))
        change_sandbox(reclaim, OP_EVICT, sandbox);
}

static void on_due(void *caller, const struct answer *answer)
{
    struct reclaim *reclaim = caller;
    json_auto_t *due = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    json_t *sandboxes = json_object_get(due, "sandboxes");
    g_autoptr(GPtrArray) room = g_ptr_array_new_with_free_func(pending_placement_free);
    int64_t until_ms = monotonic_ms() + PASS_MAX_MS;

    reclaim_hosts(reclaim, json_object_get(due, "hosts"));
    if (due)
        queue_unlist(&reclaim->queue->replacements);
    for (size_t i = 0; i < json_array_size(sandboxes) && monotonic_ms() < until_ms; i++) {
        json_t *sandbox = json_array_get(sandboxes, i);
        json_object_set_new(json_object_get(sandbox, "demand"), "is_move", json_true());
        g_autoptr(shared_demand) demand = demand_from_fields(json_object_get(sandbox, "demand"));
        if (field_text(sandbox, "eviction"))
            evict(reclaim, sandbox, demand, room);
        else if (field_flag(sandbox, "may_move"))
            move(reclaim, sandbox, demand);
        else
            settle_if_due(reclaim, sandbox);
    }
    queue_drop_unlisted(reclaim->queue, &reclaim->queue->replacements);
    count_answer(reclaim);
}

/* When many hosts are silent, passes take them in turns. */
static json_t *next_silent_hosts(struct reclaim *reclaim)
{
    const struct fleet *fleet = reclaim->fleet;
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
    if (reclaim->awaited || reclaim->stopping)
        return;
    reclaim->awaited = 1;
    reclaim->found_more = false;
    store_submit(reclaim->store, OP_FIND_DUE,
                 json_pack("{s:o}", "silent_hosts", next_silent_hosts(reclaim)), on_due, reclaim);
}

struct reclaim *reclaim_new(struct store *store, struct queue *queue, struct placer *placer,
                            const struct timing *timing, double hosts_per_second,
                            struct counters *counters)
{
    struct reclaim *reclaim = g_new(struct reclaim, 1);
    *reclaim =
        (struct reclaim){ store, queue->fleet, queue, placer, timing, hosts_per_second, counters };
    return reclaim;
}

void reclaim_stop(struct reclaim *reclaim)
{
    reclaim->stopping = true;
}

void reclaim_free(struct reclaim *reclaim)
{
    g_free(reclaim);
}
