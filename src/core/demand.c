#include "core/demand.h"

struct demand *demand_new(void)
{
    struct demand *demand = g_rc_box_new0(struct demand);
    demand->size = (struct amounts){ (int64_t)DEFAULT_CPU * 1000, DEFAULT_MEMORY_MB, 1 };
    return demand;
}

struct demand *demand_copy(const struct demand *demand)
{
    struct demand *copy = g_rc_box_new(struct demand);
    *copy = *demand;
    copy->size = (struct amounts){ 0 };
    amounts_add(&copy->size, &demand->size, 1);
    copy->region = g_strdup(demand->region);
    copy->template = g_strdup(demand->template);
    copy->labels = g_strdupv(demand->labels);
    return copy;
}

struct demand *demand_ref(struct demand *demand)
{
    return g_rc_box_acquire(demand);
}

static void clear(void *box)
{
    struct demand *demand = box;
    amounts_clear_custom(&demand->size);
    g_free(demand->region);
    g_free(demand->template);
    g_strfreev(demand->labels);
}

void demand_unref(struct demand *demand)
{
    g_rc_box_release_full(demand, clear);
}

static bool labels_equal(char *const *a, char *const *b)
{
    return a && b ? g_strv_equal((const char *const *)a, (const char *const *)b) : a == b;
}

bool demand_equal(const struct demand *a, const struct demand *b)
{
    return amounts_equal(&a->size, &b->size) && a->stream_memory == b->stream_memory &&
           a->needs_freeze == b->needs_freeze && g_strcmp0(a->region, b->region) == 0 &&
           g_strcmp0(a->template, b->template) == 0 && labels_equal(a->labels, b->labels);
}
