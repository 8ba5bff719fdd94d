#include "http/pool.h"

#include "base/clock.h"
#include "base/log.h"
#include "http/connection.h"
#include "http/limits.h"
#include "http/record.h"
#include "http/wire.h"

/* Goes well below the budget, so that the next byte does not start another pass. */
static void shed(struct pool *pool, enum rank rank, size_t above_bytes)
{
    const size_t goal_bytes = HTTP_BUFFER_BUDGET_BYTES - HTTP_BUFFER_BUDGET_BYTES / 8;
    GList *next = pool->ranks[rank].head;

    while (next && pool->buffered_bytes > goal_bytes) {
        struct connection *connection = next->data;

        next = next->next;
        if (connection->buffered_bytes <= above_bytes)
            continue;
        if (connection->phase == PHASE_READING)
            connection_refuse(connection, 503);
        else
            connection_drop(connection);
    }
}

/* Within a rank the largest go first, so that few suffer. */
static void on_over_budget(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what,
                           void *argument)
{
    struct pool *pool = argument;

    log_warn("HTTP buffers are over budget; refusing large transfers", "bytes",
             LOG_INT((long long)pool->buffered_bytes));
    for (enum rank rank = 0; rank < RANK_DROPPED; rank++)
        for (size_t bytes = HTTP_MAX_BODY_BYTES / 2; bytes >= HTTP_SMALL_BYTES; bytes /= 2)
            shed(pool, rank, bytes);
}

static void on_probe(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    ((struct pool *)argument)->probed_at_ms = 0;
}

struct pool *pool_new(struct event_base *base, int64_t idle_ms, struct arrivals arrivals)
{
    struct pool *pool = g_new0(struct pool, 1);

    pool->base = base;
    pool->idle_ms = idle_ms;
    pool->arrivals = arrivals;
    pool->over_budget = evtimer_new(base, on_over_budget, pool);
    pool->probe = evtimer_new(base, on_probe, pool);
    return pool;
}

void pool_free(struct pool *pool)
{
    for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
        while (pool->ranks[rank].head) {
            struct connection *connection = pool->ranks[rank].head->data;
            wire_flush(&connection->wire);
            connection_discard(connection);
        }
    }
    event_free(pool->over_budget);
    event_free(pool->probe);
    g_free(pool);
}

int64_t pool_size(const struct pool *pool)
{
    int64_t size = 0;

    for (enum rank rank = 0; rank < RANK_DROPPED; rank++)
        size += pool->ranks[rank].length;
    return size;
}

/* In another protocol the peer sends pings, and one that comes after we have closed would cost it
 * whatever the kernel has yet to deliver. */
static bool is_sending(const struct connection *connection)
{
    if (connection->phase == PHASE_READING)
        return connection->parser.has_head;
    if (connection->phase < PHASE_WRITING)
        return false;
    return connection_backlog(connection) > 0 ||
           (connection->has_switched && wire_undelivered(&connection->wire) > 0);
}

bool pool_is_sending(const struct pool *pool)
{
    for (enum rank rank = 0; rank < RANK_DROPPED; rank++)
        for (const GList *link = pool->ranks[rank].head; link; link = link->next)
            if (is_sending(link->data))
                return true;
    return false;
}

bool pool_evict(struct pool *pool)
{
    struct connection *untrusted = g_queue_peek_head(&pool->ranks[RANK_UNTRUSTED]);
    struct connection *victim = NULL;

    if (pool->ranks[RANK_UNTRUSTED].length <= HTTP_NEWCOMER_CONNECTIONS)
        for (enum rank rank = RANK_IDLE; !victim && rank < RANK_DROPPED; rank++)
            victim = g_queue_peek_head(&pool->ranks[rank]);
    if (!victim && untrusted && monotonic_ms() - untrusted->accepted_ms >= HTTP_NEWCOMER_MS)
        victim = untrusted;
    if (victim)
        connection_drop(victim);
    return victim != NULL;
}
