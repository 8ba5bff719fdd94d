#include "agent/ports/port_pool.h"

#include "base/json.h"

#include <glib.h>

void port_pool_open(struct port_pool *pool, int first, int last, int64_t rest_ms,
                    const json_t *saved, int64_t now_ms)
{
    int count = last - first + 1;
    int64_t next = field_integer(saved, "next");
    *pool = (struct port_pool){ first, count, rest_ms,
                                next >= first && next <= last ? (int)(next - first) : 0,
                                g_new0(int64_t, count) };
    size_t i;
    const json_t *port;
    json_array_foreach (json_object_get(saved, "taken"), i, port)
        port_pool_hold(pool, (int)json_integer_value(port), now_ms);
}

void port_pool_close(struct port_pool *pool)
{
    g_free(pool->free_at_ms);
}

json_t *port_pool_save(const struct port_pool *pool, int64_t now_ms)
{
    json_t *taken = json_array();
    for (int i = 0; i < pool->count; i++) {
        if (now_ms < pool->free_at_ms[i])
            json_array_append_new(taken, json_integer(pool->first + i));
    }
    return json_pack("{si so}", "next", pool->first + pool->next, "taken", taken);
}

bool port_pool_hold(struct port_pool *pool, int port, int64_t now_ms)
{
    bool is_ours = port >= pool->first && port - pool->first < pool->count;
    if (is_ours)
        pool->free_at_ms[port - pool->first] = now_ms + pool->rest_ms;
    return is_ours;
}

int port_pool_take(struct port_pool *pool, int64_t now_ms)
{
    for (int tries = 0; tries < pool->count; tries++) {
        int at = pool->next;
        pool->next = (at + 1) % pool->count;
        if (now_ms >= pool->free_at_ms[at]) {
            port_pool_hold(pool, pool->first + at, now_ms);
            return pool->first + at;
        }
    }
    return 0;
}

int port_pool_count_free(const struct port_pool *pool, int64_t now_ms)
{
    int count = 0;
    for (int i = 0; i < pool->count; i++)
        count += now_ms >= pool->free_at_ms[i];
    return count;
}
