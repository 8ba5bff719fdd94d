/* Sees each item through to its answer: into a lane, round again if its rows were locked or its
 * batch failed, and out to its caller. */
#include "store/store.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "store/health.h"
#include "store/lane.h"

enum {
    SKIPS_BEFORE_WAITING = 3,
    SKIPS_BEFORE_QUEUEING = 10,
    SWEEP_MS = 10,
    DIAL_TIMEOUT_MAX_MS = 3000,
    ROUTINE_SPACING_MAX_MS = 20,
    QUEUE_MAX = 65536,
    LISTINGS_QUEUE_MAX = 256,
    QUEUE_MAX_BYTES = 32 << 20,
    UPLOADS_QUEUE_MAX_BYTES = 128 << 20,
    BULKY_BYTES = 16 << 10,
};

static const char *const notice_words[NOTICE_COUNT] = { "changed",   "announced", "flap",
                                                        "abandoned", "timers",    "disagreeing" };

struct store {
    struct store_hooks hooks;
    const struct timing *timing;
    struct lane_owner shared;
    struct lane lanes[LANE_COUNT];
    struct health health;
    enum refusal schema_trouble; /* why the last attempt to upgrade the schema failed */
    GQueue parked;               /* items that try their locks again shortly */
    GQueue refused;              /* items that found their queue full */
    struct event *sweep;
    size_t items, bytes[LANE_COUNT], hosts_bytes[LANE_COUNT];
    bool closing;
};

/* Answering. */

static void answer_item(struct store *store, struct item *item, struct answer answer)
{
    if (operations[item->operation].is_tick && !store->closing)
        health_note_tick(&store->health,
                         answer.refusal == REFUSAL_NOT_APPLIED ? REFUSAL_NONE : answer.refusal,
                         monotonic_ms());
    else if (answer.refusal == REFUSAL_ROW_LOCKED && store_trouble(store) == REFUSAL_NO_STANDBY)
        answer.refusal = REFUSAL_NO_STANDBY; /* commits that wait for one keep their locks */

    store->items--;
    *item->counted_in -= item->text.bytes;
    if (item->done)
        item->done(item->caller, &answer);
    item_text_clear(&item->text);
    g_free(item);
}

static void refuse_item(struct store *store, struct item *item, enum refusal refusal)
{
    answer_item(store, item, (struct answer){ OUTCOME_NOT_APPLIED, refusal, true });
}

/* Refuses the lane's queued items that expire by this time. */
static void expire_queue(struct store *store, struct lane *lane, int64_t now_ms,
                         enum refusal refusal)
{
    /* Counted first, since an answer may queue another item. */
    for (unsigned left = lane->queue.length; left; left--) {
        struct item *item = lane->queue.head->data;
        if (item->expires_at_ms > now_ms)
            break;
        g_queue_unlink(&lane->queue, &item->link);
        refuse_item(store, item, refusal);
    }
}

/* Queueing. */

/* A large write would keep everyone else's waiting, so it goes by another lane. */
static enum lane_id lane_for(const struct item *item)
{
    enum lane_id lane = operations[item->operation].lane;
    return lane == LANE_WRITES && item->text.bytes > BULKY_BYTES ? LANE_BULK_WRITES : lane;
}

static void route_item(struct store *store, struct item *item, enum operation_id operation)
{
    item->operation = operation;
    enum lane_id lane = lane_for(item);
    item->alone |= lane == LANE_BULK_WRITES && item->text.bytes > BULKY_BYTES;
    lane_push(&store->lanes[lane], item);
}

static bool is_full(const struct store *store, enum lane_id lane, size_t bytes)
{
    return store->lanes[lane].queue.length >=
               (lane_serves_listings(lane) ? LISTINGS_QUEUE_MAX : QUEUE_MAX) ||
           bytes >= (lane == LANE_UPLOADS ? UPLOADS_QUEUE_MAX_BYTES : QUEUE_MAX_BYTES);
}

/* An item whose rows are locked first tries again with the next batch, since most locks are our own
 * batches' and soon gone. Then it waits for them in LANE_WAITS, where it delays no other work. That
 * lane serves one host at a time, so while it is busy, and after a wait in vain, the item is parked
 * instead, and tries again at each sweep. */
static void retry_locked(struct store *store, struct item *item, bool has_waited)
{
    enum patience patience = operations[item->operation].patience;
    item->has_waited |= has_waited;
    item->skips++;

    if (patience == NEVER_WAITS || (patience == WAITS_ONCE && item->has_waited) ||
        monotonic_ms() >= item->expires_at_ms)
        refuse_item(store, item, REFUSAL_ROW_LOCKED);
    else if (!item->has_waited && item->skips < SKIPS_BEFORE_WAITING)
        route_item(store, item, item->operation);
    else if (item->has_waited ||
             (store->lanes[LANE_WAITS].busy && item->skips < SKIPS_BEFORE_QUEUEING))
        g_queue_push_tail_link(&store->parked, &item->link);
    else
        lane_push(&store->lanes[LANE_WAITS], item);
}

static void sweep(struct store *store, int64_t now_ms)
{
    enum refusal refusal = store_is_up(store) ? REFUSAL_OVERLOADED : REFUSAL_STORE_UNAVAILABLE;
    for (unsigned left = store->refused.length; left; left--)
        refuse_item(store, g_queue_pop_head_link(&store->refused)->data, refusal);
    for (GList *link; (link = g_queue_pop_head_link(&store->parked));) {
        struct item *item = link->data;
        if (item->expires_at_ms <= now_ms)
            refuse_item(store, item, REFUSAL_ROW_LOCKED);
        else
            route_item(store, item, item->operation);
    }
    for (struct lane *lane = store->lanes; lane < store->lanes + LANE_COUNT; lane++) {
        /* Behind a batch that has hung for a while, the cause is the database and not the load. */
        bool hung = lane->busy && now_ms - lane->started_at_ms > lane->transaction.deadline_ms / 2;
        expire_queue(store, lane, now_ms, hung ? REFUSAL_STORE_UNAVAILABLE : refusal);
    }
}

static void schedule_sweep(struct store *store)
{
    if (store->items && !evtimer_pending(store->sweep, NULL))
        timer_start(store->sweep, SWEEP_MS);
}

static void on_sweep(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    sweep(argument, monotonic_ms());
    schedule_sweep(argument);
}

/* Names only, since values may be secret. A test holds these against what the statements read. */
static void log_item(const struct operation *operation, json_t *fields)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value)
        g_string_append_printf(names, "%s%s", names->len ? " " : "", name);
    log_debug("item", "statements", operation->statements, "fields", names->str);
}

void store_submit(struct store *store, enum operation_id operation, json_t *fields,
                  answered_fn *done, void *caller)
{
    const char *key_field = operations[operation].key;
    json_t *key = key_field ? json_incref(json_object_get(fields, key_field)) : json_string("");
    json_object_set_new_nocheck(fields, "key", key);
    if (log_is_on(LOG_LEVEL_DEBUG))
        log_item(&operations[operation], fields);

    struct item *item = g_new(struct item, 1);
    *item = (struct item){ operation,
                           item_text_write(fields),
                           done,
                           caller,
                           monotonic_ms() + store->shared.plans[operation].deadline_ms,
                           .link.data = item };
    json_object_del(fields, "key"); /* the caller may have kept a reference */
    json_decref(fields);
    store->items++;
    schedule_sweep(store);

    enum lane_id lane = lane_for(item);
    item->counted_in = &(operations[operation].for_hosts ? store->hosts_bytes : store->bytes)[lane];
    if (is_full(store, lane, *item->counted_in))
        g_queue_push_tail_link(&store->refused, &item->link);
    else
        route_item(store, item, operation);
    *item->counted_in += item->text.bytes;
}

void store_abandon_report(struct store *store, const void *caller)
{
    struct lane *lane = &store->lanes[LANE_REPORTS];
    for (GList *link = lane->queue.head; link; link = link->next) {
        if (((struct item *)link->data)->caller == caller) {
            g_queue_unlink(&lane->queue, link);
            refuse_item(store, link->data, REFUSAL_STORE_UNAVAILABLE);
            return;
        }
    }
    const struct item *running = g_queue_peek_head(&lane->batch);
    if (running && running->caller == caller)
        lane_abandon_batch(lane);
}

/* A transaction that has committed. */

static const char *value(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column);
}

/* A statement that answers has three columns. The rows of any other are not for items. */
static int answer_rows(const PGresult *result)
{
    return PQnfields(result) == 3 ? PQntuples(result) : 0;
}

static void deliver_notice(struct store *store, const PGresult *result, int row)
{
    for (int notice = 0; notice < NOTICE_COUNT && store->hooks.noticed; notice++)
        if (g_strcmp0(value(result, row, 1), notice_words[notice]) == 0)
            store->hooks.noticed(store->hooks.context, notice, value(result, row, 2));
}

static void deliver_row(struct store *store, struct lane *lane, const struct operation *operation,
                        const PGresult *result, int row)
{
    const char *key = value(result, row, 0), *word = value(result, row, 1);
    struct item *item = operation->key ? lane_take(lane, key) : lane_take_next(lane);
    if (!item)
        return; /* an earlier row has answered it */

    enum refusal refusal = refusal_from_word(word);
    if (refusal == REFUSAL_UNHEARD_OF)
        log_error("unheard-of refusal", "statements", operation->statements, "word", word);
    if (refusal == REFUSAL_LOCKED) {
        retry_locked(store, item, false);
    } else if (refusal == REFUSAL_BULKY) {
        item->alone = true;
        lane_push(&store->lanes[LANE_BULK_READS], item);
    } else {
        answer_item(store, item,
                    (struct answer){ refusal ? OUTCOME_NOT_APPLIED : OUTCOME_APPLIED, refusal,
                                     .document = value(result, row, 2) });
    }
}

static void deliver_commit(struct store *store, struct lane *lane,
                           const struct operation *operation)
{
    const struct transaction *transaction = &lane->transaction;
    health_note_commit(&store->health, monotonic_ms());
    if (store->hooks.committed)
        store->hooks.committed(store->hooks.context, operation);

    /* Notices go first, so that a request which an answer sets waiting is not woken by its own
     * write. */
    PGresult *const *first = transaction->results + 1, *const *end = transaction->results +
                                                                     transaction->count;
    for (PGresult *const *result = first; result < end; result++)
        for (int row = 0; row < answer_rows(*result); row++)
            if (!value(*result, row, 0))
                deliver_notice(store, *result, row);
    for (PGresult *const *result = first; result < end; result++)
        for (int row = 0; row < answer_rows(*result); row++)
            if (value(*result, row, 0))
                deliver_row(store, lane, operation, *result, row);

    struct answer answer = { operation->no_row ? OUTCOME_NOT_APPLIED : OUTCOME_APPLIED,
                             operation->no_row, .transaction = transaction };
    for (struct item *item; (item = lane_take_next(lane));) {
        if (operation->otherwise)
            route_item(store, item, operation->otherwise);
        else
            answer_item(store, item, answer);
    }
}

/* A transaction that has not. */

/* Two errors mean something else by where they come. The server cancels a listing that takes too
 * long, which says nothing about its health. And no statement of ours is at fault if we are not let
 * in. */
static const struct error_meaning *meaning_in_lane(const struct lane *lane)
{
    if (lane->transaction.ending == ENDED_UNSENT &&
        error_meaning(lane->transaction.sqlstate)->class == ERROR_BUG)
        return error_meaning("28000");
    static const struct error_meaning too_slow = { "57014", ERROR_RETRY, REFUSAL_OVERLOADED };
    bool is_slow_listing = lane_serves_listings(lane->id) &&
                           g_str_equal(lane->transaction.sqlstate, too_slow.sqlstate);
    return is_slow_listing ? &too_slow : error_meaning(lane->transaction.sqlstate);
}

static void note_failure(struct store *store, const struct transaction *transaction,
                         const struct operation *operation, const struct error_meaning *meaning)
{
    int64_t now_ms = monotonic_ms();
    const char *sqlstate = *transaction->sqlstate ? transaction->sqlstate : NULL;
    bool is_news = health_note_error(&store->health, meaning, transaction->error, now_ms);

    /* An upgrade that cannot succeed is reported by whoever asked for it. */
    if (is_news && meaning->class == ERROR_OUTAGE)
        log_warn("database unavailable", "error", transaction->error, "sqlstate", sqlstate);
    else if (is_news && !(meaning->class == ERROR_BUG && operation->lane == LANE_SCHEMA))
        log_error(meaning->class == ERROR_BUG ? "statement failed" : "database out of resources",
                  "statements", operation->statements, "error", transaction->error, "sqlstate",
                  sqlstate);

    /* What silenced or demoted one connection's server has probably done so for the others. A
     * server that has answered others since is only slow, and new connections would add to that. */
    bool silent = meaning->class == ERROR_OUTAGE && transaction->ending == ENDED_UNKNOWN &&
                  now_ms - store->health.committed_at_ms > transaction->deadline_ms / 2;
    if (silent || meaning->refusal == REFUSAL_READ_ONLY)
        for (int i = 0; i < LANE_COUNT; i++)
            db_connection_hang_up(store->lanes[i].connection);
}

static void deliver_failure(struct store *store, struct lane *lane,
                            const struct operation *operation)
{
    const struct transaction *transaction = &lane->transaction;
    const struct error_meaning *meaning = meaning_in_lane(lane);
    bool rolled_back = transaction->ending == ENDED_ROLLED_BACK;
    bool contended =
        rolled_back && meaning->refusal == REFUSAL_ROW_LOCKED && operation->patience != NEVER_WAITS;
    bool split = rolled_back && meaning->one_item && lane->batch.length > 1;

    struct answer answer = { OUTCOME_NOT_APPLIED, meaning->refusal, true,
                             .error = transaction->error, .transaction = transaction };
    if (transaction->ending == ENDED_UNKNOWN && !operation->reads_only) {
        answer.outcome = OUTCOME_UNKNOWN;
        answer.refusal = REFUSAL_OUTCOME_UNKNOWN;
    }
    if (!store->closing && !transaction->abandoned)
        note_failure(store, transaction, operation, meaning);

    for (struct item *item; (item = lane_take_next(lane));) {
        if (contended) {
            retry_locked(store, item, true);
        } else if (split) {
            item->alone = true;
            route_item(store, item, item->operation);
        } else {
            answer_item(store, item, answer);
        }
    }

    /* A lock that outlasts a wait is probably that of someone's open transaction, which may have
     * many more. So the items queued behind this one are parked too, and do not each wait in vain.
     */
    if (contended && lane->id == LANE_WAITS)
        for (GList *link; (link = g_queue_pop_head_link(&lane->queue));)
            retry_locked(store, link->data, true);

    /* No server could be reached, so the rest of the queue is told at once. */
    if (transaction->ending == ENDED_UNSENT && !transaction->abandoned)
        expire_queue(store, lane, INT64_MAX, meaning->refusal);
}

static void on_ended(void *context, struct lane *lane, const struct operation *operation)
{
    if (lane->transaction.ending == ENDED_COMMITTED)
        deliver_commit(context, lane, operation);
    else
        deliver_failure(context, lane, operation);
}

/* The store as a whole. */

struct store *store_open(struct event_base *base, const char *conninfo, const struct timing *timing,
                         const struct store_hooks *hooks)
{
    struct servers *servers = servers_new(conninfo);
    if (!servers)
        return NULL;

    struct store *store = g_new(struct store, 1);
    *store = (struct store){ *hooks, timing,
                             .shared = { base, servers, .ended = on_ended, .context = store },
                             .sweep = evtimer_new(base, on_sweep, store) };
    for (int i = OP_NONE + 1; i < OPERATION_COUNT; i++)
        operation_plan_init(&store->shared.plans[i], &operations[i]);
    store_retime(store);
    for (int i = 0; i < LANE_COUNT; i++)
        lane_init(&store->lanes[i], &store->shared, i);
    return store;
}

void store_retime(struct store *store)
{
    store->shared.dial_timeout_ms = MIN(store->timing->urgent_deadline_ms, DIAL_TIMEOUT_MAX_MS);
    store->shared.routine_spacing_ms =
        MIN(store->timing->renew_interval_ms / 500, ROUTINE_SPACING_MAX_MS);
    for (int i = OP_NONE + 1; i < OPERATION_COUNT; i++)
        operation_plan_retime(&store->shared.plans[i], &operations[i], store->timing);
}

void store_schema_is_ready(struct store *store)
{
    store->shared.has_schema = true;
    db_connection_hang_up(store->lanes[LANE_SCHEMA].connection);
    for (int i = 0; i < LANE_COUNT; i++)
        lane_wake(&store->lanes[i]);
}

void store_refuse_waiting(struct store *store, enum refusal refusal)
{
    store->schema_trouble = refusal;
    for (struct lane *lane = store->lanes; lane < store->lanes + LANE_COUNT; lane++) {
        const struct item *first = g_queue_peek_head(&lane->queue);
        if (first && !operations[first->operation].before_schema)
            expire_queue(store, lane, INT64_MAX, refusal);
    }
}

bool store_is_up(const struct store *store)
{
    return store->health.up && store->shared.has_schema && !store->closing;
}

enum refusal store_trouble(const struct store *store)
{
    if (!store->shared.has_schema && store->schema_trouble)
        return store->schema_trouble;
    return health_trouble(&store->health,
                          monotonic_ms() - store->timing->deadline_ms - store->timing->tick_ms);
}

uint64_t store_error_count(const struct store *store, enum error_class class)
{
    return store->health.error_counts[class];
}

bool store_is_idle(const struct store *store)
{
    return store->items == 0;
}

void store_close(struct store *store)
{
    store->closing = true;
    for (int i = 0; i < LANE_COUNT; i++)
        lane_stop(&store->lanes[i]);
    while (store->items)
        sweep(store, INT64_MAX);

    for (int i = 0; i < LANE_COUNT; i++)
        lane_free(&store->lanes[i]);
    event_free(store->sweep);
    servers_free(store->shared.servers);
    health_clear(&store->health);
    g_free(store);
}
