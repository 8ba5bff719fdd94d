#include "controller/background/housekeeping.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/timer.h"

enum { REVIEWS_MAX = 2048 };

/* An operation that is started again only once its last run is over. */
struct chore {
    struct housekeeping *housekeeping;
    enum operation_id operation;
    bool prunes, running;
};

struct housekeeping {
    struct housekeeping_needs with;
    struct event *tick;
    struct chore numbering, event_pruning, sandbox_pruning;
    bool reading, stepping, stopping;
    bool hurried; /* an extra tick is owed */
    size_t reviews, forgettings;
    int64_t prune_at_ms;
};

static void run_chore(struct chore *chore);

/* Pruning applies when its batch was full, and then there may be more to do. */
static void on_chore(void *caller, const struct answer *answer)
{
    struct chore *chore = caller;
    chore->running = false;
    if (chore->prunes && answer->outcome == OUTCOME_APPLIED)
        run_chore(chore);
}

static void run_chore(struct chore *chore)
{
    const struct housekeeping_needs *with = &chore->housekeeping->with;
    if (chore->running || chore->housekeeping->stopping)
        return;
    chore->running = true;
    store_submit(with->store, chore->operation,
                 chore->prunes ? json_pack("{s:I}", "retention_ms", (json_int_t)with->retention_ms)
                               : json_pack("{s:s}", "key", "tick"),
                 on_chore, chore);
}

static void on_reviewed(void *caller, const struct answer *answer)
{
    (void)answer; /* the next tick looks again */
    ((struct housekeeping *)caller)->reviews--;
}

static void review_hosts(struct housekeeping *housekeeping)
{
    const struct housekeeping_needs *with = &housekeeping->with;
    const GPtrArray *hosts = with->fleet->hosts;
    for (unsigned i = 0; i < hosts->len && housekeeping->reviews < REVIEWS_MAX; i++) {
        const struct host *host = hosts->pdata[i];
        if (!host_needs_review(host, with->timing, with->fleet->read_at_ms))
            continue;
        housekeeping->reviews++;
        store_submit(with->store, OP_REVIEW_HOST, json_pack("{s:s}", "agent_id", host->id),
                     on_reviewed, housekeeping);
    }
}

static void on_forgotten(void *caller, const struct answer *answer)
{
    (void)answer; /* the next round looks again */
    ((struct housekeeping *)caller)->forgettings--;
}

static void on_gone_found(void *caller, const struct answer *answer)
{
    struct housekeeping *housekeeping = caller;
    json_auto_t *ids = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    housekeeping->forgettings--;
    for (size_t i = 0; i < json_array_size(ids) && !housekeeping->stopping; i++) {
        housekeeping->forgettings++;
        store_submit(housekeeping->with.store, OP_FORGET_GONE,
                     json_pack("{s:O, s:s}", "agent_id", json_array_get(ids, i), "cause", "gone"),
                     on_forgotten, housekeeping);
    }
}

/* Done in rounds, and not each tick, since forgetting makes every controller read all hosts. */
static void forget_gone_hosts(struct housekeeping *housekeeping)
{
    if (housekeeping->forgettings)
        return;
    housekeeping->forgettings++;
    store_submit(housekeeping->with.store, OP_FIND_GONE, json_object(), on_gone_found,
                 housekeeping);
}

static void begin_tick(struct housekeeping *housekeeping);

/* It waits for the last step of the clock as well, or it could not make one of its own. */
static void begin_owed_tick(struct housekeeping *housekeeping)
{
    if (!housekeeping->hurried || housekeeping->reading || housekeeping->stepping)
        return;
    housekeeping->hurried = false;
    begin_tick(housekeeping);
}

static void on_stepped(void *caller)
{
    struct housekeeping *housekeeping = caller;
    housekeeping->stepping = false;
    begin_owed_tick(housekeeping);
}

static void do_ticks_work(struct housekeeping *housekeeping)
{
    if (!housekeeping->stepping) {
        housekeeping->stepping = true;
        fleet_clock_step(housekeeping->with.clock, on_stepped, housekeeping);
    }
    if (!housekeeping->reviews)
        review_hosts(housekeeping);
    reclaim_run(housekeeping->with.reclaim);
    power_fencer_run(housekeeping->with.power_fencer);
    run_chore(&housekeeping->numbering);
    if (monotonic_ms() >= housekeeping->prune_at_ms) {
        housekeeping->prune_at_ms = monotonic_ms() + housekeeping->with.timing->renew_interval_ms;
        run_chore(&housekeeping->event_pruning);
        run_chore(&housekeeping->sandbox_pruning);
        forget_gone_hosts(housekeeping);
    }
}

/* All of a tick's work waits for a read of the fleet, and is skipped if that fails. It matters most
 * for the clock: each step carries the count of silent hosts, and one made on an old count could
 * let time run on while the brake ought to have stopped it. */
static void on_read(void *caller, enum refusal refusal)
{
    struct housekeeping *housekeeping = caller;
    if (!refusal && !housekeeping->stopping)
        do_ticks_work(housekeeping);
    housekeeping->reading = false;
    begin_owed_tick(housekeeping);
}

static void begin_tick(struct housekeeping *housekeeping)
{
    if (housekeeping->reading || housekeeping->stopping)
        return;
    housekeeping->reading = true;
    fleet_reader_after_read(housekeeping->with.reader, on_read, housekeeping);
}

void housekeeping_hurry(struct housekeeping *housekeeping)
{
    housekeeping->hurried = true;
    begin_owed_tick(housekeeping);
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct housekeeping *housekeeping = argument;
    changes_poll(housekeeping->with.changes);
    begin_tick(housekeeping);
}

struct housekeeping *housekeeping_new(struct event_base *base, struct housekeeping_needs needs)
{
    struct housekeeping *housekeeping = g_new(struct housekeeping, 1);
    *housekeeping = (struct housekeeping){
        needs,
        event_new(base, -1, EV_PERSIST, on_tick, housekeeping),
        .numbering = { housekeeping, OP_NUMBER_EVENTS },
        .event_pruning = { housekeeping, OP_PRUNE_EVENTS, .prunes = true },
        .sandbox_pruning = { housekeeping, OP_PRUNE_SANDBOXES, .prunes = true },
    };
    return housekeeping;
}

void housekeeping_start(struct housekeeping *housekeeping)
{
    timer_start(housekeeping->tick, housekeeping->with.timing->tick_ms);
    housekeeping_hurry(housekeeping);
}

void housekeeping_retime(struct housekeeping *housekeeping)
{
    housekeeping->prune_at_ms = 0;
    if (evtimer_pending(housekeeping->tick, NULL))
        housekeeping_start(housekeeping);
}

void housekeeping_stop(struct housekeeping *housekeeping)
{
    housekeeping->stopping = true;
    reclaim_stop(housekeeping->with.reclaim);
    power_fencer_stop(housekeeping->with.power_fencer);
}

void housekeeping_free(struct housekeeping *housekeeping)
{
    event_free(housekeeping->tick);
    g_free(housekeeping);
}
