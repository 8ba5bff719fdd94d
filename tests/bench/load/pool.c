#include "pool.h"

struct slot {
    struct pool *pool;
    struct connection *connection;
    struct turn *turn;
    int64_t freed_us;
    GList link;
};

struct pool {
    GQueue waiting_turns, idle_slots;
    int slot_count;
    struct slot *slots;
};

static replied_fn on_reply;

static void serve(struct pool *pool)
{
    while (pool->waiting_turns.length && pool->idle_slots.length) {
        struct slot *slot = g_queue_pop_head_link(&pool->idle_slots)->data;
        slot->turn = g_queue_pop_head_link(&pool->waiting_turns)->data;
        slot->turn->send(slot->turn, slot->connection, on_reply, slot);
    }
}

static void on_reply(void *self, const struct reply *reply)
{
    struct slot *slot = self;
    slot->turn->replied(slot->turn, reply);
    slot->freed_us = g_get_monotonic_time();
    g_queue_push_head_link(&slot->pool->idle_slots, &slot->link);
    serve(slot->pool);
}

struct pool *pool_new(const struct target *target, int connections)
{
    struct pool *pool = g_new0(struct pool, 1);
    pool->slot_count = connections;
    pool->slots = g_new0(struct slot, connections);
    for (struct slot *slot = pool->slots; slot < pool->slots + connections; slot++) {
        *slot = (struct slot){ pool, connection_new(target), .link.data = slot };
        g_queue_push_tail_link(&pool->idle_slots, &slot->link);
    }
    return pool;
}

void pool_queue(struct pool *pool, struct turn *turn)
{
    turn->link.data = turn;
    g_queue_push_tail_link(&pool->waiting_turns, &turn->link);
    serve(pool);
}

void pool_close_idle(struct pool *pool, int64_t idle_ms)
{
    int64_t before_us = g_get_monotonic_time() - 1000 * idle_ms;
    for (GList *link = pool->idle_slots.head; link; link = link->next) {
        struct slot *slot = link->data;
        if (slot->freed_us < before_us)
            connection_hang_up(slot->connection);
    }
}

void pool_free(struct pool *pool)
{
    for (int i = 0; i < pool->slot_count; i++)
        connection_free(pool->slots[i].connection);
    g_free(pool->slots);
    g_free(pool);
}
