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

struct summary summary_new(void)
{
    return (struct summary){ .heartbeat_ages = g_array_new(false, false, sizeof(int64_t)),
                             .demand = demand_new() };
}

void summary_add(struct summary *summary, const struct fleet *fleet, const struct host *host)
{
    summary->hosts++;
    summary->stale += host_is_stale(host, fleet->read_at_ms);
    summary->fenced += host_is_fenced(host, fleet->read_at_ms);
    summary->draining += host->draining;
    summary->verdicts[summary_verdict(fleet, host, summary->demand)]++;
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
