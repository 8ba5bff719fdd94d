#include "store/lane.h"

#include "base/clock.h"

/* Small enough that a batch's locks are brief and its results fit in a socket's buffer. */
enum { BATCH_MAX = 256 };

/* The server ends a slow listing first. A missed deadline would look like a hung server, and cost
 * every lane its connection. */
enum { LISTING_SLACK_MS = 500 };

/* A batch this large takes no more items, or large requests would make each other late. */
enum { BATCH_FULL_BYTES = 1 << 20 };

static char *key_of(const struct item *item)
{
    return item->text.parts[BATCH_KEYS];
}

static const char *host_of(const struct item *item)
{
    return item->text.parts[BATCH_HOSTS];
}

/* Waiting items go together only when they wait for the same host. */
static bool may_join(const struct lane *lane, const struct item *first, const struct item *item)
{
    if (item->operation != first->operation || item->alone ||
        g_hash_table_contains(lane->batch_by_key, key_of(item)))
        return false;
    return lane->id != LANE_WAITS || (host_of(first) && !g_strcmp0(host_of(first), host_of(item)));
}

/* Makes a batch of the oldest item, and those behind it that can go with it. */
static void gather(struct lane *lane)
{
    const struct item *first = lane->queue.head->data;
    unsigned most = operations[first->operation].key && !first->alone ? BATCH_MAX : 1;
    struct batch_text *text = &lane->transaction.batch;

    for (GList *link = lane->queue.head, *next; link && lane->batch.length < most; link = next) {
        struct item *item = link->data;
        next = link->next;
        if (item != first && !may_join(lane, first, item))
            continue;
        g_queue_unlink(&lane->queue, link);
        g_queue_push_tail_link(&lane->batch, link);
        g_hash_table_insert(lane->batch_by_key, key_of(item), item);
        batch_text_add(text, &item->text);
        if (text->parameters[BATCH_ITEMS]->len >= BATCH_FULL_BYTES)
            break;
    }
    batch_text_close(text);
}

static void on_pump(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct lane *lane = argument;
    const struct item *first = g_queue_peek_head(&lane->queue);
    if (!first || lane->busy ||
        !(lane->store->migrated || operations[first->operation].before_schema))
        return;

    const struct recipe *recipe = &lane->store->recipes[first->operation];
    gather(lane);
    lane->busy = true;

    struct transaction *transaction = &lane->transaction;
    for (size_t i = 0; recipe->statements[i]; i++) {
        if (lane->id == LANE_WAITS && i == recipe->lock_index)
            for (size_t wait = 0; recipe->waits[wait]; wait++)
                transaction->statements[transaction->count++] = recipe->waits[wait];
        transaction->statements[transaction->count++] = recipe->statements[i];
    }
    transaction->settings = recipe->settings;
    transaction->reuse_plans = !operations[first->operation].scans;
    transaction->deadline_ms =
        recipe->deadline_ms + (lane->id == LANE_LISTINGS ? LISTING_SLACK_MS : 0);
    lane->started_at_ms = monotonic_ms();
    connection_run(lane->connection, transaction);
}

static const char *value(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column);
}

static struct item *take_item(struct lane *lane, const char *key)
{
    struct item *item = g_hash_table_lookup(lane->batch_by_key, key);
    if (item) {
        g_hash_table_remove(lane->batch_by_key, key);
        g_queue_unlink(&lane->batch, &item->link);
    }
    return item;
}

static struct item *take_next_item(struct lane *lane)
{
    const struct item *item = g_queue_peek_head(&lane->batch);
    return item ? take_item(lane, key_of(item)) : NULL;
}

static void deliver_row(struct lane *lane, const struct operation *operation,
                        const PGresult *result, int row)
{
    struct store *store = lane->store;
    const char *key = value(result, row, 0), *refusal = value(result, row, 1);
    if (!key) {
        if (store->hooks.tally)
            store->hooks.tally(store->hooks.context, refusal);
        return;
    }
    struct item *item = operation->key ? take_item(lane, key) : take_next_item(lane);
    struct answer answer = { refusal ? OUTCOME_NOT_APPLIED : OUTCOME_APPLIED, refusal,
                             .document = value(result, row, 2) };
    if (item && answer_is(&answer, "locked"))
        item_retry_locked(store, item, false);
    else if (item)
        item_answer(store, item, &answer);
}

static void deliver_commit(struct lane *lane, const struct operation *operation)
{
    struct store *store = lane->store;
    const struct transaction *transaction = &lane->transaction;
    if (store->hooks.committed)
        store->hooks.committed(store->hooks.context, operation);

    for (size_t i = 1; i < transaction->count; i++)
        if (PQnfields(transaction->results[i]) == 3)
            for (int row = 0; row < PQntuples(transaction->results[i]); row++)
                deliver_row(lane, operation, transaction->results[i], row);

    struct answer answer = { operation->no_row ? OUTCOME_NOT_APPLIED : OUTCOME_APPLIED,
                             operation->no_row, .transaction = transaction };
    for (struct item *item; (item = take_next_item(lane));) {
        if (operation->otherwise)
            item_route(store, item, operation->otherwise);
        else
            item_answer(store, item, &answer);
    }
}

/* The server cancels a listing that takes too long, which says nothing about its health. */
static const struct error_meaning *meaning_in_lane(const struct lane *lane)
{
    static const struct error_meaning too_slow = { "57014", ERROR_RETRY, "overloaded" };
    bool is_slow_listing =
        lane->id == LANE_LISTINGS && g_str_equal(lane->transaction.sqlstate, too_slow.sqlstate);
    return is_slow_listing ? &too_slow : error_meaning(lane->transaction.sqlstate);
}

static void deliver_failure(struct lane *lane, const struct operation *operation)
{
    struct store *store = lane->store;
    const struct transaction *transaction = &lane->transaction;
    const struct error_meaning *meaning = meaning_in_lane(lane);
    bool rolled_back = transaction->ending == ENDED_ROLLED_BACK;
    bool contended = rolled_back && g_str_equal(meaning->refusal, "row_locked") &&
                     operation->patience != NEVER_WAITS;
    bool split = rolled_back && meaning->one_item && lane->batch.length > 1;

    struct answer answer = { OUTCOME_NOT_APPLIED, meaning->refusal, true,
                             .error = transaction->error, .transaction = transaction };
    if (transaction->ending == ENDED_UNKNOWN && !operation->reads_only) {
        answer.outcome = OUTCOME_UNKNOWN;
        answer.refusal = "outcome_unknown";
    }
    store_note_failure(store, operation, transaction, meaning->class);

    for (struct item *item; (item = take_next_item(lane));) {
        if (contended) {
            item_retry_locked(store, item, true);
        } else if (split) {
            item->alone = true;
            item_route(store, item, item->operation);
        } else {
            item_answer(store, item, &answer);
        }
    }

    /* A row that outlasts a wait is probably held by a person, who may hold many: nobody queues
     * behind them. And where no server answers, nobody waits to be told so. */
    if (contended && lane->id == LANE_WAITS)
        for (GList *link; (link = g_queue_pop_head_link(&lane->queue));)
            item_retry_locked(store, link->data, true);
    if (transaction->ending == ENDED_UNSENT)
        lane_expire(lane, INT64_MAX, meaning->refusal);
}

static void on_ended(void *caller)
{
    struct lane *lane = caller;
    const struct item *first = lane->batch.head->data;
    const struct operation *operation = &operations[first->operation];

    if (lane->transaction.ending == ENDED_COMMITTED) {
        store_note_commit(lane->store);
        deliver_commit(lane, operation);
    } else {
        deliver_failure(lane, operation);
    }
    transaction_clear(&lane->transaction);
    lane->busy = false;
    if (lane->queue.length)
        event_active(lane->pump, 0, 0);
}

void lane_init(struct lane *lane, struct store *store, enum lane_id id, struct event_base *base,
               int64_t dial_timeout_ms)
{
    *lane = (struct lane){ store, id };
    lane->connection =
        connection_new(base, store->servers, dial_timeout_ms, id == LANE_LEASES, on_ended, lane);
    lane->pump = event_new(base, -1, 0, on_pump, lane);
    if (id == LANE_LEASES)
        event_priority_set(lane->pump, 0);
    lane->batch_by_key = g_hash_table_new(g_str_hash, g_str_equal);
}

/* The pump runs after the due events of its own priority, so requests that arrive together go
 * together, and a lone one waits for nothing. */
void lane_push(struct lane *lane, struct item *item)
{
    g_queue_push_tail_link(&lane->queue, &item->link);
    if (!lane->busy)
        event_active(lane->pump, 0, 0);
}

void lane_expire(struct lane *lane, int64_t now_ms, const char *refusal)
{
    /* Counted first, since an answer may queue another item. */
    for (unsigned left = lane->queue.length; left; left--) {
        struct item *item = lane->queue.head->data;
        if (item->expires_at_ms > now_ms)
            break;
        g_queue_unlink(&lane->queue, &item->link);
        item_fail(lane->store, item, refusal);
    }
}

void lane_stop(struct lane *lane)
{
    g_clear_pointer(&lane->connection, connection_free);
    if (lane->batch.length)
        on_ended(lane);
}

void lane_free(struct lane *lane)
{
    event_free(lane->pump);
    g_hash_table_unref(lane->batch_by_key);
}
