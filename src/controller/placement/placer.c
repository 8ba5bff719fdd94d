#include "controller/placement/placer.h"

#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/timer.h"
#include "core/choice.h"

enum {
    GIVE_UP_MS = 10000, /* for a sandbox that keeps losing its host to others */
    AVOID_LOCKED_MS = 1000,
    PARKED_MS = 100,
};

struct placer {
    struct store *store;
    struct fleet *fleet;
    const struct queue *queue;
    struct fleet_reader *reader;
    const struct timing *timing;
    struct counters *counters;
    size_t under_way;
    GQueue parked; /* placements that wait for a restarting agent */
    struct event *unpark;
    bool stopping;
};

struct placement {
    struct placer *placer;
    enum operation_id operation; /* OP_PLACE, OP_MOVE or OP_DEQUEUE */
    struct demand *demand;
    json_t *item;
    placed_fn *done;
    void *caller;
    bool may_be_repeat, may_stay, may_queue, may_wait;
    struct project *project; /* NULL for a move, which has its place in the quota already */

    int64_t asked_at_ms;
    bool was_told_no;                  /* its first try, on the old snapshot, found no host */
    struct pending_placement *pending; /* NULL if it takes no new room */
    bool is_queueing;                  /* its present try is to join the queue */
    struct no_host no_host;
    char *over_quota; /* the error, if that is why it is refused */
};

static bool is_new(const struct placement *placement)
{
    return placement->operation == OP_PLACE;
}

static bool is_older_than(const struct placement *placement, int64_t age_ms)
{
    return monotonic_ms() - placement->asked_at_ms > age_ms;
}

/* The ways in which a placement ends. */

static void finish(struct placement *placement, struct placement_result result)
{
    placement->placer->under_way--;
    placement->done(placement->caller, &result);
    no_host_clear(&placement->no_host);
    free(placement->over_quota);
    demand_unref(placement->demand);
    json_decref(placement->item);
    g_free(placement);
}

static void refuse(struct placement *placement, enum refusal refusal)
{
    finish(placement, (struct placement_result){ PLACEMENT_REFUSED, .refusal = refusal });
}

static void finish_unplaced(struct placement *placement)
{
    struct counters *counters = placement->placer->counters;
    if (placement->over_quota) {
        counters->over_quota++;
        finish(placement, (struct placement_result){ PLACEMENT_OVER_QUOTA,
                                                     .document = placement->over_quota });
        return;
    }
    counters->rereads_refused += is_new(placement);
    counters->refusals[placement->no_host.nearest] += is_new(placement);
    finish(placement,
           (struct placement_result){ PLACEMENT_NO_HOST, .no_host = &placement->no_host });
}

static void finish_with_answer(struct placement *placement, const struct answer *answer)
{
    struct placement_result result = { placement->is_queueing ? PLACEMENT_QUEUED : PLACEMENT_MADE,
                                       field_text(placement->item, "agent_id"), answer->document };
    if (answer->outcome == OUTCOME_UNKNOWN)
        result =
            (struct placement_result){ PLACEMENT_REFUSED, .refusal = REFUSAL_PLACEMENT_UNKNOWN };
    else if (answer->refusal == REFUSAL_REPEATED)
        result = (struct placement_result){ PLACEMENT_REPEATED, .document = answer->document };
    else if (answer->refusal)
        result = (struct placement_result){ PLACEMENT_REFUSED, .refusal = answer->refusal,
                                            .error = answer->error };
    finish(placement, result);
}

/* When there is no host, or no room in the quota. */

static bool may_outlast_lock(const struct placement *placement, const struct answer *answer)
{
    return answer->refusal == REFUSAL_ROW_LOCKED &&
           !is_older_than(placement, placement->placer->timing->deadline_ms);
}

static void look_for_repeat(struct placement *placement);

static void on_looked_for_repeat(void *caller, const struct answer *answer)
{
    struct placement *placement = caller;
    if (answer->refusal == REFUSAL_UNKNOWN_SANDBOX)
        finish_unplaced(placement);
    else if (may_outlast_lock(placement, answer))
        look_for_repeat(placement);
    else
        finish_with_answer(placement, answer);
}

/* The room that a repeated request lacks may be the very room that it took the first time. */
static void look_for_repeat(struct placement *placement)
{
    static const char *const names[] = { "id", "project", "all_projects", "request_digest", NULL };
    store_submit(placement->placer->store, OP_FIND_REPEAT, fields_picked(placement->item, names),
                 on_looked_for_repeat, placement);
}

static void give_up(struct placement *placement)
{
    if (placement->may_be_repeat)
        look_for_repeat(placement);
    else
        finish_unplaced(placement);
}

static void give_up_for_quota(struct placement *placement, struct excess excess)
{
    json_auto_t *error = excess_document(placement->project, excess);
    placement->over_quota = json_dumps(error, JSON_COMPACT | JSON_REAL_PRECISION(15));
    give_up(placement);
}

static void submit(struct placement *placement, struct choice choice, struct demand *demand);

static void join_queue(struct placement *placement, struct demand *demand)
{
    struct excess excess = queue_excess(placement->placer->queue, placement->project);
    if (excess.name)
        give_up_for_quota(placement, excess);
    else
        submit(placement, (struct choice){ CHOICE_NO_HOST }, demand);
}

static void accept_no_host(struct placement *placement, struct demand *demand)
{
    struct no_host *no_host = &placement->no_host;
    struct fleet *fleet = placement->placer->fleet;
    no_host_explain(no_host, fleet, demand, fleet_judge(fleet, demand));

    /* While the database takes no writes every host looks silent, and that is not the hosts' fault.
     */
    enum refusal trouble = store_trouble(placement->placer->store);
    if (trouble && is_new(placement) &&
        no_host->counts[EXCLUDED_STALE_HEARTBEAT] + no_host->counts[EXCLUDED_EXPIRED_LEASE])
        refuse(placement, trouble);
    else
        give_up(placement);
}

/* The loop: choose, submit, and if the database disagrees, read and choose again. */

static void try_placing(struct placement *placement, bool just_read);

static void on_read(void *caller, enum refusal refusal)
{
    struct placement *placement = caller;
    if (refusal || placement->placer->stopping)
        refuse(placement, refusal ? refusal : REFUSAL_STOPPING);
    else
        try_placing(placement, true);
}

static void read_then_try(struct placement *placement)
{
    if (!is_new(placement) || is_older_than(placement, GIVE_UP_MS))
        refuse(placement, REFUSAL_OVERLOADED);
    else
        fleet_reader_after_read(placement->placer->reader, on_read, placement);
}

static bool awaits_restart(const struct placement *placement, const struct demand *demand)
{
    return placement->may_wait && !is_older_than(placement, AGENT_RESTART_MS) &&
           fleet_is_worth_awaiting(placement->placer->fleet, demand);
}

static void park(struct placement *placement)
{
    struct placer *placer = placement->placer;
    if (!placer->parked.length)
        timer_start(placer->unpark, PARKED_MS);
    g_queue_push_tail(&placer->parked, placement);
}

static void on_unpark(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct placer *placer = argument;
    while (placer->parked.length)
        fleet_reader_after_read(placer->reader, on_read, g_queue_pop_head(&placer->parked));
}

static void conclude_pending(struct placer *placer, struct pending_placement *pending,
                             const struct answer *answer)
{
    struct host *host = pending->host;
    if (answer->outcome == OUTCOME_NOT_APPLIED) {
        if (answer->refusal == REFUSAL_ROW_LOCKED)
            host->locked_until_ms = fleet_reader_now_ms(placer->reader) + AVOID_LOCKED_MS;
        if (answer->refusal == REFUSAL_RECHECK_FAILED)
            fleet_doubt(placer->fleet, host);
        pending_placement_free(pending);
        return;
    }

    /* It may have committed, so its room stays set aside until the next read. A read that
     * overlapped the commit may have brought it in already, and until the next one the host then
     * looks fuller than it is. In a crowd that does no harm. Someone who places one sandbox at a
     * time would see the next go to an unexpected host, so for them the snapshot is read again
     * first. */
    bool may_count_twice =
        fleet_reader_is_reading(placer->reader) || host->used.net_slots != pending->used_slots;
    if (may_count_twice && placer->under_way == 1)
        fleet_reader_note_write(placer->reader);
    fleet_reader_free_after_read(placer->reader, pending);
}

static void on_placed(void *caller, const struct answer *answer)
{
    struct placement *placement = caller;
    struct counters *counters = placement->placer->counters;
    bool took_new_room = placement->pending != NULL;
    if (took_new_room)
        conclude_pending(placement->placer, g_steal_pointer(&placement->pending), answer);
    if (answer->outcome == OUTCOME_APPLIED && !placement->is_queueing) {
        counters->placements += placement->operation != OP_MOVE;
        counters->moves += placement->operation == OP_MOVE;
        counters->rereads_placed += placement->was_told_no;
    }
    if (placement->is_queueing)
        fleet_reader_hurry(placement->placer->reader);

    if (answer->refusal == REFUSAL_RECHECK_FAILED || answer->refusal == REFUSAL_UNKNOWN_HOST ||
        answer->refusal == REFUSAL_UNKNOWN_SANDBOX || may_outlast_lock(placement, answer))
        read_then_try(placement);
    else if (answer->refusal == REFUSAL_NOT_APPLIED && !took_new_room)
        accept_no_host(placement, placement->demand); /* its own host was the last resort */
    else
        finish_with_answer(placement, answer);
}

/* With no host, it is to the queue. */
static void submit(struct placement *placement, struct choice choice, struct demand *demand)
{
    json_t *item = placement->item;
    placement->is_queueing = !choice.host;
    if (choice.host)
        json_object_set_new(item, "agent_id", json_string(choice.host->id));
    else
        json_object_del(item, "agent_id");
    if (is_new(placement)) {
        json_object_set_new(item, "cpu", amount_from_milli(demand->size.millicpu));
        json_object_set_new(item, "memory_mb", json_integer(demand->size.memory_mb));
        if (demand->size.disk_mb)
            json_object_set_new(item, "disk_mb", json_integer(demand->size.disk_mb));
        else
            json_object_del(item, "disk_mb"); /* an earlier try may have had its template's */
    }
    if (choice.kind == CHOICE_HOST)
        placement->pending = pending_placement_new(choice.host, demand);
    if (placement->pending && placement->project)
        pending_placement_charge(placement->pending, placement->project);
    store_submit(placement->placer->store, choice.host ? placement->operation : OP_ENQUEUE,
                 json_incref(item), on_placed, placement);
}

static void meet_quota(struct placement *placement, struct demand *demand, bool just_read)
{
    struct excess excess = project_excess(placement->project, &demand->size);
    if (just_read && placement->may_queue)
        join_queue(placement, demand);
    else if (just_read && excess.name)
        give_up_for_quota(placement, excess);
    else /* the snapshot may be old, or a placement that is pending may yet fail */
        read_then_try(placement);
}

static void try_placing(struct placement *placement, bool just_read)
{
    struct placer *placer = placement->placer;
    const char *owner_id = field_text(placement->item, "owner_agent_id");
    struct origin origin = { owner_id ? fleet_find(placer->fleet, owner_id) : NULL,
                             placement->may_stay };
    g_autoptr(shared_demand) demand = fleet_size_demand(placer->fleet, placement->demand);
    if (placement->project && !project_has_room(placement->project, &demand->size)) {
        meet_quota(placement, demand, just_read);
        return;
    }
    struct choice choice =
        choose_host(placer->fleet, demand, origin, fleet_reader_now_ms(placer->reader));

    if (!just_read)
        placement->was_told_no = !choice.host;
    if (choice.host && (just_read || !fleet_reader_is_behind(placer->reader)))
        submit(placement, choice, demand);
    else if (just_read && placement->may_queue && !choice.host)
        join_queue(placement, demand);
    else if (just_read && choice.kind == CHOICE_NO_HOST && awaits_restart(placement, demand))
        park(placement);
    else if (just_read && choice.kind == CHOICE_NO_HOST)
        accept_no_host(placement, demand);
    else
        read_then_try(placement);
}

static struct placement *begin(struct placement placement)
{
    placement.placer->under_way++;
    placement.asked_at_ms = monotonic_ms();
    return g_memdup2(&placement, sizeof placement);
}

void placer_place(struct placer *placer, const struct new_sandbox *sandbox, placed_fn *done,
                  void *caller)
{
    /* place.sql checks that sizes which came from the snapshot's templates are still theirs. */
    if (sandbox->demand->default_cpu)
        json_object_set_new(sandbox->record, "default_cpu", json_true());
    if (sandbox->demand->default_memory)
        json_object_set_new(sandbox->record, "default_memory", json_true());
    if (sandbox->demand->default_disk)
        json_object_set_new(sandbox->record, "default_disk", json_true());
    try_placing(begin((struct placement){
                    placer, OP_PLACE, demand_ref(sandbox->demand), json_incref(sandbox->record),
                    done, caller, sandbox->may_be_repeat, .may_queue = sandbox->may_queue,
                    .may_wait = sandbox->may_wait,
                    .project = fleet_project(placer->fleet, sandbox->project) }),
                false);
}

void placer_move(struct placer *placer, const struct moving_sandbox *sandbox, placed_fn *done,
                 void *caller)
{
    json_t *item = json_pack("{s:s, s:s, s:I}", "id", sandbox->id, "owner_agent_id",
                             sandbox->owner_id, "lease_gen", (json_int_t)sandbox->generation);
    try_placing(begin((struct placement){ placer, OP_MOVE, demand_ref(sandbox->demand), item, done,
                                          caller, .may_stay = sandbox->may_stay }),
                true);
}

void placer_place_waiter(struct placer *placer, const struct queue_entry *waiter, struct host *host,
                         placed_fn *done, void *caller)
{
    struct demand *demand = waiter->line->demand;
    struct project *project = waiter->owner_id ? NULL : waiter->line->backlog->project;
    json_t *item = json_pack("{s:s, s:s*, s:s*, s:I}", "id", waiter->id, "owner_agent_id",
                             waiter->owner_id, "project", project ? project->name : NULL,
                             "lease_gen", (json_int_t)waiter->generation);
    submit(begin((struct placement){ placer, project ? OP_DEQUEUE : OP_MOVE, demand_ref(demand),
                                     item, done, caller, .project = project }),
           (struct choice){ CHOICE_HOST, host }, demand);
}

struct pending_placement *placer_set_aside(struct placer *placer, struct demand *demand,
                                           const char *owner_id)
{
    struct host *host = fleet_pick(placer->fleet, demand, fleet_find(placer->fleet, owner_id),
                                   fleet_reader_now_ms(placer->reader));
    return host ? pending_placement_new(host, demand) : NULL;
}

struct placer *placer_new(struct event_base *base, struct store *store, struct queue *queue,
                          struct fleet_reader *reader, const struct timing *timing,
                          struct counters *counters)
{
    struct placer *placer = g_new(struct placer, 1);
    *placer = (struct placer){ store, queue->fleet, queue, reader, timing, counters };
    placer->unpark = evtimer_new(base, on_unpark, placer);
    return placer;
}

void placer_stop(struct placer *placer)
{
    placer->stopping = true;
    while (placer->parked.length)
        refuse(g_queue_pop_head(&placer->parked), REFUSAL_STOPPING);
}

void placer_free(struct placer *placer)
{
    event_free(placer->unpark);
    g_free(placer);
}
