#include "controller/background/queue_runner.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "core/queue_pass.h"

/* Reads for the queue's sake are at least REST_MS apart, and further while its writes are failing.
 */
enum { REST_MS = 10, EXPIRING_MAX = 256, EXPIRING_MAX_MS = 3, FOR_EVER_MS = 3600000 };

struct queue_runner {
    struct queue_runner_needs with;
    struct watcher *watcher; /* NULL while nothing waits */
    struct event *read;
    int64_t read_at_ms, rest_ms;
    size_t expiring;
    bool has_failed, stopping;
};

/* A write about one waiter, which a read may remove before the answer comes. */
struct queue_attempt {
    struct queue_runner *runner;
    char *id;
    int64_t generation;
};

static void on_read_due(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct queue_runner *runner = argument;
    runner->read_at_ms = monotonic_ms();
    runner->rest_ms =
        runner->has_failed ? MIN(2 * runner->rest_ms, runner->with.timing->tick_ms) : REST_MS;
    runner->has_failed = false;
    fleet_reader_hurry(runner->with.reader);
}

static void read_soon(struct queue_runner *runner)
{
    if (!runner->stopping && !evtimer_pending(runner->read, NULL))
        timer_start(runner->read, runner->read_at_ms + runner->rest_ms - monotonic_ms());
}

static struct queue_attempt *attempt_new(struct queue_runner *runner,
                                         const struct queue_entry *waiter)
{
    struct queue_attempt *attempt = g_new(struct queue_attempt, 1);
    *attempt = (struct queue_attempt){ runner, g_strdup(waiter->id), waiter->generation };
    return attempt;
}

static void attempt_end(struct queue_attempt *attempt, enum refusal refusal)
{
    struct queue_runner *runner = attempt->runner;
    struct queue_entry *waiter = queue_find(runner->with.queue, attempt->id);
    bool has_left =
        !refusal || refusal == REFUSAL_NOT_APPLIED || refusal == REFUSAL_UNKNOWN_SANDBOX;
    if (waiter && waiter->generation == attempt->generation) {
        if (has_left)
            queue_remove(runner->with.queue, waiter);
        else
            queue_put_back(runner->with.queue, waiter);
    }
    runner->has_failed |= !has_left;
    read_soon(runner);
    g_free(attempt->id);
    g_free(attempt);
}

static void on_placed(void *caller, const struct placement_result *result)
{
    struct queue_attempt *attempt = caller;
    if (result->kind == PLACEMENT_MADE)
        log_debug("waiting sandbox placed", "sandbox", attempt->id, "host", result->host_id);
    attempt_end(attempt, result->refusal);
}

static void place(void *context, const struct queue_entry *waiter, struct host *host)
{
    struct queue_runner *runner = context;
    placer_place_waiter(runner->with.placer, waiter, host, on_placed, attempt_new(runner, waiter));
}

static void propose(void *context, const struct queue_entry *keeper, const GPtrArray *hosts)
{
    struct queue_runner *runner = context;
    json_t *ids = json_array();
    for (unsigned i = 0; i < hosts->len; i++)
        json_array_append_new(ids, json_string(((const struct host *)hosts->pdata[i])->id));
    store_submit(runner->with.store, OP_KEEP_ROOM,
                 json_pack("{s:s, s:o}", "id", keeper->id, "hosts", ids), NULL, NULL);
}

static void on_expired(void *caller, const struct answer *answer)
{
    struct queue_attempt *attempt = caller;
    attempt->runner->expiring--;
    attempt->runner->with.counters->queue_timeouts += answer->outcome == OUTCOME_APPLIED;
    attempt_end(attempt, answer->refusal);
}

/* False if some are left, whose turn comes with the read that follows these. */
static bool expire(struct queue_runner *runner)
{
    struct queue *queue = runner->with.queue;
    int64_t until_ms = monotonic_ms() + EXPIRING_MAX_MS;
    for (struct queue_entry *waiter; (waiter = queue_first_expired(queue));) {
        if (runner->expiring >= EXPIRING_MAX || monotonic_ms() > until_ms)
            return false;
        json_t *refusal = waiting_document(queue->fleet, waiter);
        runner->expiring++;
        queue_take_out(waiter);
        store_submit(runner->with.store, OP_EXPIRE_QUEUED,
                     json_pack("{s:s, s:I, s:o}", "id", waiter->id, "lease_gen",
                               (json_int_t)waiter->generation, "refusal", refusal),
                     on_expired, attempt_new(runner, waiter));
    }
    return true;
}

static void on_room(void *owner, enum wakening why)
{
    struct queue_runner *runner = owner;
    if (why == WOKEN_TO_STOP) {
        g_clear_pointer(&runner->watcher, watcher_free);
    } else {
        read_soon(runner);
        watcher_wait(runner->watcher, FOR_EVER_MS);
    }
}

static void watch_for_room(struct queue_runner *runner)
{
    if (!g_hash_table_size(runner->with.queue->waiters)) {
        g_clear_pointer(&runner->watcher, watcher_free);
    } else if (!runner->watcher) {
        runner->watcher = watcher_new(runner->with.changes, "room", NULL, on_room, runner);
        on_room(runner, WOKEN_BY_CHANGE); /* in case some was freed during the read */
    }
}

static void on_read(void *caller, enum refusal refusal)
{
    (void)refusal;
    struct queue_runner *runner = caller;
    if (runner->stopping)
        return;
    bool is_done = expire(runner);
    is_done &= queue_pass(runner->with.queue, runner->with.timing,
                          (struct queue_actions){ place, propose, runner });
    if (!is_done || runner->with.queue->unread.length)
        read_soon(runner);
    watch_for_room(runner);
}

struct queue_runner *queue_runner_start(struct event_base *base, struct queue_runner_needs needs)
{
    struct queue_runner *runner = g_new(struct queue_runner, 1);
    *runner = (struct queue_runner){ needs, .read = evtimer_new(base, on_read_due, runner),
                                     .rest_ms = REST_MS };
    fleet_reader_tell_first(needs.reader, on_read, runner);
    return runner;
}

void queue_runner_stop(struct queue_runner *runner)
{
    runner->stopping = true;
    evtimer_del(runner->read);
}

void queue_runner_free(struct queue_runner *runner)
{
    event_free(runner->read);
    g_free(runner);
}
