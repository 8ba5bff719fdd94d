#include "core/summary.h"

/* A fleet of other agents than ours may have no use for `base`, so it is named only once it has
 * been given sizes. Ours all have it or withhold it, which a request that names none minds too. */
static struct demand *default_request(const struct fleet *fleet)
{
    g_autoptr(shared_demand) demand = demand_new();
    if (g_hash_table_contains(fleet->templates, DEFAULT_TEMPLATE))
        demand->template = g_strdup(DEFAULT_TEMPLATE);
    demand->default_cpu = demand->default_memory = demand->default_disk = true;
    return fleet_size_demand(fleet, demand);
}

struct summary summary_new(const struct fleet *fleet)
{
    return (struct summary){ .heartbeat_ages = g_array_new(false, false, sizeof(int64_t)),
                             .demand = default_request(fleet) };
}

void summary_add(struct summary *summary, const struct fleet *fleet, const struct host *host)
{
    summary->hosts++;
    summary->stale += host_is_stale(host, fleet->read_at_ms);
    summary->fenced += host_is_fenced(host, fleet->read_at_ms);
    summary->draining += host->draining;
    summary->verdicts[host_exclusion(host, summary->demand, fleet->read_at_ms)]++;
    int64_t age_ms = MAX(0, fleet->read_at_ms - host->heartbeat_at_ms);
    if (host->heartbeat_at_ms)
        g_array_append_val(summary->heartbeat_ages, age_ms);
}

void summary_clear(struct summary *summary)
{
    g_array_unref(summary->heartbeat_ages);
    demand_unref(summary->demand);
}

static int compare_ages(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

void summary_sort_ages(struct summary *summary)
{
    g_array_sort(summary->heartbeat_ages, compare_ages);
}
