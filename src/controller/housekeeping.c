#include "controller/housekeeping.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/timer.h"
#include "controller/changes.h"
#include "controller/reclaim.h"
#include "controller/survey.h"
#include "core/census.h"

enum { REVIEWS_MAX = 2048, OTHERS_REMEMBERED_TICKS = 20 };

/* A job that is started again only once its last run is over. */
struct chore {
    struct controller *controller;
    enum operation_id operation;
    bool running;
};

struct housekeeping {
    struct controller *controller;
    char *name; /* tells this controller's clock steps from others' */
    struct event *tick;
    bool surveying, stepping;
    size_t reviews;
    struct reclaim reclaim;
    struct chore numbering, event_pruning, sandbox_pruning;
    int64_t prune_at_ms;

    /* The fleet row as last read, and when that reply arrived. */
    int64_t clock_ms, braked_ms, read_at_ms;
    bool braked;
    int64_t written_at_ms;
    const char *trouble; /* why the last tick failed; NULL if it did not */
};

static void run_chore(struct chore *chore);

/* A pruning chore applies when its batch was full, and then there may be more. */
static void on_chore(void *caller, const struct answer *answer)
{
    struct chore *chore = caller;
    chore->running = false;
    if (answer->outcome == OUTCOME_APPLIED && chore->operation != OP_NUMBER_EVENTS)
        run_chore(chore);
}

static void run_chore(struct chore *chore)
{
    struct controller *controller = chore->controller;
    if (chore->running || controller->stopping)
        return;
    chore->running = true;
    store_submit(controller->store, chore->operation,
                 json_pack("{s:I}", "retention_ms", (json_int_t)controller->config.retention_ms),
                 on_chore, chore);
}

static void note_trouble(struct housekeeping *housekeeping, const char *refusal)
{
    if (g_strcmp0(refusal, "no_standby") == 0 && g_strcmp0(housekeeping->trouble, refusal) != 0)
        log_warn("database unavailable", "error", "commits are waiting for a synchronous standby");
    housekeeping->trouble = g_intern_string(refusal);
}

static void on_stepped(void *caller, const struct answer *answer)
{
    struct housekeeping *housekeeping = caller;
    struct controller *controller = housekeeping->controller;
    int64_t now_ms = monotonic_ms();
    housekeeping->stepping = false;
    note_trouble(housekeeping, answer_is(answer, "not_applied") ? NULL : answer->refusal);
    if (!housekeeping->trouble)
        housekeeping->written_at_ms = now_ms;
    if (!answer->document)
        return;

    json_auto_t *row = json_loads(answer->document, 0, NULL);
    bool braked = field_flag(row, "brake_engaged");
    if (braked != housekeeping->braked)
        log_warn(braked ? "brake engaged: no host will be reclaimed" : "brake lifted", "silent",
                 LOG_INT(field_integer(row, "silent")), "counted",
                 LOG_INT(field_integer(row, "counted")));
    if (housekeeping->read_at_ms &&
        g_strcmp0(field_text(row, "last_ticked_by"), housekeeping->name))
        changes_expect_others(controller->changes,
                              now_ms + OTHERS_REMEMBERED_TICKS * controller->config.timing.tick_ms);
    housekeeping->braked = braked;
    housekeeping->clock_ms = field_integer(row, "clock_ms");
    housekeeping->braked_ms = field_integer(row, "braked_ms");
    housekeeping->read_at_ms = now_ms;
}

static void step_clock(struct housekeeping *housekeeping)
{
    struct controller *controller = housekeeping->controller;
    const struct timing *timing = &controller->config.timing;
    struct brake_count count = brake_count(controller->fleet, timing);
    int64_t step_ms = fleet_clock_step_ms(timing, monotonic_ms() - housekeeping->read_at_ms);
    int64_t braked_ms = housekeeping->braked_ms + (count.some_renew ? step_ms : 0);

    /* Without a step, what was last read may be from before a restore, and is left out. */
    json_t *item = json_pack(
        "{s:s, s:b, s:b, s:I, s:I}", "controller", housekeeping->name, "tripped", count.tripped,
        "brake_expired", step_ms && count.some_renew && braked_ms >= timing->brake_max_ms,
        "counted", (json_int_t)count.counted, "silent", (json_int_t)count.silent);
    json_object_set_new(item, "version", json_string(TENURE_VERSION));
    json_object_set_new(item, "clock_ms",
                        json_integer(step_ms ? housekeeping->clock_ms + step_ms : 0));
    json_object_set_new(item, "braked_ms", json_integer(step_ms ? braked_ms : 0));
    housekeeping->stepping = true;
    store_submit(controller->store, OP_STEP_CLOCK, item, on_stepped, housekeeping);
}

static void on_reviewed(void *caller, const struct answer *answer)
{
    (void)answer; /* the next tick looks again */
    ((struct housekeeping *)caller)->reviews--;
}

static void review_hosts(struct housekeeping *housekeeping)
{
    struct controller *controller = housekeeping->controller;
    const struct fleet *fleet = controller->fleet;
    for (unsigned i = 0; i < fleet->hosts->len && housekeeping->reviews < REVIEWS_MAX; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        if (!host_needs_review(host, &controller->config.timing, fleet->read_at_ms))
            continue;
        housekeeping->reviews++;
        store_submit(controller->store, OP_REVIEW_HOST, json_pack("{s:s}", "agent_id", host->id),
                     on_reviewed, housekeeping);
    }
}

/* The clock moves only behind a fresh count for the brake. */
static void on_surveyed(void *caller, const char *refusal)
{
    struct housekeeping *housekeeping = caller;
    struct controller *controller = housekeeping->controller;
    housekeeping->surveying = false;
    if (refusal)
        note_trouble(housekeeping, refusal);
    if (refusal || controller->stopping)
        return;

    if (!housekeeping->stepping)
        step_clock(housekeeping);
    if (!housekeeping->reviews)
        review_hosts(housekeeping);
    reclaim_run(&housekeeping->reclaim);
    run_chore(&housekeeping->numbering);
    if (monotonic_ms() >= housekeeping->prune_at_ms) {
        housekeeping->prune_at_ms = monotonic_ms() + controller->config.timing.renew_interval_ms;
        run_chore(&housekeeping->event_pruning);
        run_chore(&housekeeping->sandbox_pruning);
    }
}

void housekeeping_hurry(struct housekeeping *housekeeping)
{
    struct controller *controller = housekeeping->controller;
    if (housekeeping->surveying || controller->stopping)
        return;
    housekeeping->surveying = true;
    survey_after_read(controller->survey, on_surveyed, housekeeping);
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct housekeeping *housekeeping = argument;
    changes_poll(housekeeping->controller->changes);
    housekeeping_hurry(housekeeping);
}

struct housekeeping *housekeeping_new(struct controller *controller)
{
    struct housekeeping *housekeeping = g_new(struct housekeeping, 1);
    *housekeeping = (struct housekeeping){
        controller,
        g_uuid_string_random(),
        event_new(controller->base, -1, EV_PERSIST, on_tick, housekeeping),
        .reclaim = { controller },
        .numbering = { controller, OP_NUMBER_EVENTS },
        .event_pruning = { controller, OP_PRUNE_EVENTS },
        .sandbox_pruning = { controller, OP_PRUNE_SANDBOXES },
    };
    return housekeeping;
}

void housekeeping_start(struct housekeeping *housekeeping)
{
    timer_start(housekeeping->tick, housekeeping->controller->config.timing.tick_ms);
    housekeeping_hurry(housekeeping);
}

const char *housekeeping_trouble(const struct housekeeping *housekeeping)
{
    const struct controller *controller = housekeeping->controller;
    const struct timing *timing = &controller->config.timing;
    if (housekeeping->trouble)
        return g_str_equal(housekeeping->trouble, "outcome_unknown") ? "not_writing"
                                                                     : housekeeping->trouble;
    bool wrote_lately =
        housekeeping->written_at_ms &&
        monotonic_ms() - housekeeping->written_at_ms < timing->deadline_ms + timing->tick_ms;
    return wrote_lately && store_is_up(controller->store) ? NULL : "not_writing";
}

bool housekeeping_is_braked(const struct housekeeping *housekeeping)
{
    return housekeeping->braked;
}

void housekeeping_free(struct housekeeping *housekeeping)
{
    event_free(housekeeping->tick);
    g_free(housekeeping->name);
    g_free(housekeeping);
}
