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
    copy->spread = g_strdup(demand->spread);
    copy->group = g_strdup(demand->group);
    copy->present_host = g_strdup(demand->present_host);
    copy->labels = g_strdupv(demand->labels);
    copy->features = g_strdupv(demand->features);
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
    g_free(demand->spread);
    g_free(demand->group);
    g_free(demand->present_host);
    g_strfreev(demand->labels);
    g_strfreev(demand->features);
}

void demand_unref(struct demand *demand)
{
    g_rc_box_release_full(demand, clear);
}

void demand_require(struct demand *demand, const char *feature)
{
    unsigned count = demand->features ? g_strv_length(demand->features) : 0;
    demand->features = g_renew(char *, demand->features, count + 2);
    demand->features[count] = g_strdup(feature);
    demand->features[count + 1] = NULL;
}

void demand_limit_disk(struct demand *demand, int64_t disk_mb)
{
    if (!disk_mb)
        return;
    demand->size.disk_mb = disk_mb;
    demand_require(demand, FEATURE_DISK_LIMIT);
}
