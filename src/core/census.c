#include "core/census.h"

enum { BRAKE_MIN_SILENT = 3 };

struct brake_count brake_count(const struct fleet *fleet, const struct timing *timing)
{
    struct brake_count count = { 0 };
    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        bool silent = fleet->read_at_ms - host->renewed_at_ms > timing->lease_ttl_ms / 2;
        count.some_renew |= !silent;
        if (host->sandboxes && host->should_renew && !host->draining) {
            count.counted++;
            count.silent += silent;
        }
    }
    count.tripped = count.silent >= BRAKE_MIN_SILENT && 2 * count.silent > count.counted;
    return count;
}

enum exclusion census_verdict(const struct fleet *fleet, const struct host *host,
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

struct census census_take(const struct fleet *fleet)
{
    g_autoptr(shared_demand) demand = demand_new();
    struct census census = { .hosts = fleet->hosts->len };
    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        census.stale += host_is_stale(host, fleet->read_at_ms);
        census.fenced += host_is_fenced(host, fleet->read_at_ms);
        census.draining += host->draining;
        census.verdicts[census_verdict(fleet, host, demand)]++;
    }
    return census;
}

static int compare_ages(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

GArray *census_heartbeat_ages(const struct fleet *fleet)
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
