#include "agent/ports/port_pool.h"

#include "base/json.h"

#include <glib.h>

void port_pool_open(struct port_pool *pool, int first, int last, int64_t rest_ms,
                    const json_t *saved, int64_t now_ms)
{
    int count = last - first + 1;
    int64_t next = field_integer(saved, "next");
    *pool = (struct port_pool){ first,
                                count,
                                rest_ms,
                                next >= first && next <= last ? (int)(next - first) : 0,
                                g_new0(int64_t, count),
                                g_new0(const char *, count) };
    size_t i;
    const json_t *port;
    json_array_foreach (json_object_get(saved, "taken"), i, port)
        port_pool_hold(pool, (int)json_integer_value(port), now_ms);
}

void port_pool_close(struct port_pool *pool)
{
    g_free(pool->free_at_ms);
    g_free(pool->taken_by);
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

/* These two count from `first`, and give -1 for none. */
static int next_to_take_back(const struct port_pool *pool, const char *project, int64_t now_ms)
{
    int resting = 0, longest = -1;
    for (int i = 0; i < pool->count; i++) {
        int64_t left_ms = pool->free_at_ms[i] - now_ms;
        if (pool->taken_by[i] != project || left_ms <= 0 || left_ms >= pool->rest_ms)
            continue;
        resting++;
        if (longest < 0 || pool->free_at_ms[i] < pool->free_at_ms[longest])
            longest = i;
    }
    bool has_too_many =
        resting > PORT_POOL_RESTING_ALLOWED && resting > port_pool_count_free(pool, now_ms);
    return has_too_many ? longest : -1;
}

static int next_free(struct port_pool *pool, int64_t now_ms)
{
    for (int tries = 0; tries < pool->count; tries++) {
        int at = pool->next;
        pool->next = (at + 1) % pool->count;
        if (now_ms >= pool->free_at_ms[at])
            return at;
    }
    return -1;
}

int port_pool_take(struct port_pool *pool, const char *project, int64_t now_ms)
{
    project = g_intern_string(project);
    int at = project ? next_to_take_back(pool, project, now_ms) : -1;
    if (at < 0)
        at = next_free(pool, now_ms);
    if (at < 0)
        return 0;
    pool->taken_by[at] = project;
    port_pool_hold(pool, pool->first + at, now_ms);
    return pool->first + at;
}

int port_pool_count_free(const struct port_pool *pool, int64_t now_ms)
{
    int count = 0;
    for (int i = 0; i < pool->count; i++)
        count += now_ms >= pool->free_at_ms[i];
    return count;
}
