#include "store/lane.h"

#include "base/clock.h"
#include "base/timer.h"

/* Small enough that a batch's locks are brief and its results fit in a socket's buffer. */
enum { BATCH_MAX = 256 };

/* A transaction costs the database as much as 30 renewals in it. So routine batches are spaced out,
 * unless this many items are waiting. */
enum { WORTH_A_BATCH = 128 };

/* The server ends a slow listing first. A missed deadline would look like a hung server, and cost
 * every lane its connection. */
enum { LISTING_SLACK_MS = 500 };

/* A batch this large takes no more items, or large requests would make each other late. */
enum { BATCH_FULL_BYTES = 1 << 20 };

/* Inventories are slow for their size, and a host cannot renew while its batch has its lease
 * locked. */
enum { BULK_BATCH_FULL_BYTES = 16 << 10 };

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
        if (text->parameters[BATCH_ITEMS]->len >=
            (lane->id == LANE_BULK_WRITES ? BULK_BATCH_FULL_BYTES : BATCH_FULL_BYTES))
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
        !(lane->owner->has_schema || operations[first->operation].before_schema))
        return;

    const struct operation_plan *plan = &lane->owner->plans[first->operation];
    gather(lane);
    lane->busy = true;

    struct transaction *transaction = &lane->transaction;
    for (size_t i = 0; plan->statements[i]; i++) {
        if (lane->id == LANE_WAITS && i == plan->lock_index)
            for (size_t wait = 0; plan->waits[wait]; wait++)
                transaction->statements[transaction->count++] = plan->waits[wait];
        transaction->statements[transaction->count++] = plan->statements[i];
    }
    transaction->settings = lane->id == LANE_BULK_READS ? plan->bulk_settings : plan->settings;
    transaction->reuse_plans = !operations[first->operation].scans;
    transaction->deadline_ms =
        plan->deadline_ms + (lane_serves_listings(lane->id) ? LISTING_SLACK_MS : 0);
    transaction->dial_timeout_ms = lane->owner->dial_timeout_ms;
    lane->started_at_ms = monotonic_ms();
    bool may_rest = operations[first->operation].is_routine && !lane->queue.length;
    lane->rests_until_ms = may_rest ? lane->started_at_ms + lane->owner->routine_spacing_ms : 0;
    db_connection_run(lane->connection, transaction);
}

struct item *lane_take(struct lane *lane, const char *key)
{
    struct item *item = g_hash_table_lookup(lane->batch_by_key, key);
    if (item) {
        g_hash_table_remove(lane->batch_by_key, key);
        g_queue_unlink(&lane->batch, &item->link);
    }
    return item;
}

struct item *lane_take_next(struct lane *lane)
{
    const struct item *item = g_queue_peek_head(&lane->batch);
    return item ? lane_take(lane, key_of(item)) : NULL;
}

/* The pump runs after the due events of its own priority, so requests that arrive together go
 * together, and a lone one waits for nothing but the end of a rest. */
static void schedule_pump(struct lane *lane)
{
    if (!lane->queue.length)
        return;
    int64_t rest_ms = lane->rests_until_ms - monotonic_ms();
    if (rest_ms <= 0 || lane->queue.length >= WORTH_A_BATCH)
        event_active(lane->pump, 0, 0);
    else if (!evtimer_pending(lane->pump, NULL))
        timer_start(lane->pump, rest_ms);
}

static void on_ended(void *caller)
{
    struct lane *lane = caller;
    const struct item *first = lane->batch.head->data;
    /* The next batch goes ahead of this one's replies, so the database works while they are sent.
     */
    schedule_pump(lane);
    lane->owner->ended(lane->owner->context, lane, &operations[first->operation]);
    transaction_clear(&lane->transaction);
    lane->busy = false;
    lane_wake(lane);
}

void lane_init(struct lane *lane, const struct lane_owner *owner, enum lane_id id)
{
    *lane = (struct lane){ owner, id };
    lane->connection =
        db_connection_new(owner->base, owner->servers, id == LANE_LEASES, on_ended, lane);
    lane->pump = event_new(owner->base, -1, 0, on_pump, lane);
    if (id == LANE_LEASES)
        event_priority_set(lane->pump, 0);
    lane->batch_by_key = g_hash_table_new(g_str_hash, g_str_equal);
}

void lane_wake(struct lane *lane)
{
    if (!lane->busy)
        schedule_pump(lane);
}

void lane_push(struct lane *lane, struct item *item)
{
    GList *after = lane->queue.tail;
    if (lane->id == LANE_BULK_READS && operations[item->operation].for_hosts)
        while (after && !operations[((struct item *)after->data)->operation].for_hosts)
            after = after->prev;
    /* A renewal that has met a lock has waited enough. */
    if (!operations[item->operation].is_routine || (item->skips && lane->id == LANE_LEASES))
        lane->rests_until_ms = 0;
    g_queue_insert_after_link(&lane->queue, after, &item->link);
    lane_wake(lane);
}

void lane_abandon_batch(struct lane *lane)
{
    db_connection_abandon(lane->connection);
}

void lane_stop(struct lane *lane)
{
    g_clear_pointer(&lane->connection, db_connection_free);
    if (lane->batch.length)
        on_ended(lane);
}

void lane_free(struct lane *lane)
{
    event_free(lane->pump);
    g_hash_table_unref(lane->batch_by_key);
}
