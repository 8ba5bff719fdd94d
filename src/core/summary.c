#include "core/summary.h"

enum exclusion summary_verdict(const struct fleet *fleet, const struct host *host,
                               struct demand *demand)
{
    GHashTableIter templates;
    void *name;
    g_clear_pointer(&demand->template, g_free);
    g_hash_table_iter_init(&templates, fleet->templates);
    while (!demand->template && g_hash_table_iter_next(&templates, &name, NULL))
        if (!host_has_artifact(host, name))
            demand->template = g_strdup(name);
    return host_exclusion(host, demand, fleet->read_at_ms);
}

struct summary fleet_summarise(const struct fleet *fleet)
{
    g_autoptr(shared_demand) demand = demand_new();
    struct summary summary = { .hosts = fleet->hosts->len };
    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        summary.stale += host_is_stale(host, fleet->read_at_ms);
        summary.fenced += host_is_fenced(host, fleet->read_at_ms);
        summary.draining += host->draining;
        summary.verdicts[summary_verdict(fleet, host, demand)]++;
    }
    return summary;
}

static int compare_ages(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

GArray *summary_heartbeat_ages(const struct fleet *fleet)
{
    GArray *ages = g_array_sized_new(false, false, sizeof(int64_t), fleet->hosts->len);
    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        int64_t age_ms = MAX(0, fleet->read_at_ms - host->heartbeat_at_ms);
        if (host->heartbeat_at_ms)
            g_array_append_val(ages, age_ms);
    }
    g_array_sort(ages, compare_ages);
    return ages;
}
