#include "core/fleet.h"

#include "base/suggest.h"
#include "core/index/host_index.h"
#include "core/index/judge.h"

enum { SUGGESTIONS_MAX = 1000 };

struct fleet *fleet_new(enum strategy strategy)
{
    struct fleet *fleet = g_new0(struct fleet, 1);
    fleet->hosts = g_ptr_array_new_with_free_func(host_unref);
    fleet->hosts_by_id = g_hash_table_new(g_str_hash, g_str_equal);
    fleet->traits = g_hash_table_new(g_str_hash, g_str_equal);
    fleet->templates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    fleet->projects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, project_free);
    fleet->groups = groups_new();
    fleet->restarting = g_hash_table_new(NULL, NULL);
    fleet->total = totals_new();
    fleet->strategy = strategy;
    fleet->index = host_index_new(strategy, fleet->hosts_by_id, fleet->groups);
    fleet->to_review = g_ptr_array_new();
    return fleet;
}

void fleet_free(struct fleet *fleet)
{
    for (unsigned i = 0; i < fleet->hosts->len; i++)
        host_index_remove(fleet->hosts->pdata[i]);
    host_index_free(fleet->index);
    judgement_clear(&fleet->judgement);
    totals_clear(&fleet->total);
    g_ptr_array_unref(fleet->to_review);
    g_hash_table_unref(fleet->hosts_by_id);
    g_hash_table_unref(fleet->traits);
    g_hash_table_unref(fleet->templates);
    g_hash_table_unref(fleet->projects);
    g_hash_table_unref(fleet->restarting);
    g_ptr_array_unref(fleet->hosts);
    groups_unref(fleet->groups);
    g_free(fleet);
}

struct host *fleet_find(const struct fleet *fleet, const char *id)
{
    return g_hash_table_lookup(fleet->hosts_by_id, id);
}

struct project *fleet_project(struct fleet *fleet, const char *name)
{
    struct project *project = g_hash_table_lookup(fleet->projects, name);
    if (!project) {
        project = project_new(name);
        g_hash_table_insert(fleet->projects, project->name, project);
    }
    return project;
}

struct host *fleet_update(struct fleet *fleet, const char *id)
{
    struct host *host = fleet_find(fleet, id);
    if (!host) {
        host = host_new(id);
        host->site.groups = groups_ref(fleet->groups);
        host->position = fleet->hosts->len;
        g_ptr_array_add(fleet->hosts, host);
        host_index_add(fleet->index, host);
        g_hash_table_insert(fleet->hosts_by_id, host->id, host);
        host->in_gainers.data = host;
        g_queue_push_tail_link(&fleet->gainers, &host->in_gainers);
    }
    if (!host->seen && !host->doubted)
        g_ptr_array_add(fleet->to_review, host);
    host->seen = true;
    host_index_touch(host);
    return host;
}

void fleet_doubt(struct fleet *fleet, struct host *host)
{
    if (host->indexed && !host->seen && !host->doubted)
        g_ptr_array_add(fleet->to_review, host);
    host->doubted = true;
}

void fleet_note_gain(struct fleet *fleet, struct host *host)
{
    if (!host->in_gainers.data)
        return; /* it has been forgotten */
    host->gained_at = ++fleet->version;
    g_queue_unlink(&fleet->gainers, &host->in_gainers);
    g_queue_push_head_link(&fleet->gainers, &host->in_gainers);
}

static void compare_offers(struct fleet *fleet, struct host *host)
{
    struct offer was = host->offer, is = host->offer = host_offer(host, fleet->read_at_ms);
    bool is_wider = !was.in_service || is.traits != was.traits ||
                    is.stream_memory != was.stream_memory || is.can_freeze != was.can_freeze;
    bool is_narrower = was.in_service && !is.in_service, has_more = false;
    for (size_t i = 0; i < G_N_ELEMENTS(is.free); i++) {
        is_wider |= is.most[i] > was.most[i];
        is_narrower |= is.most[i] < was.most[i];
        has_more |= is.free[i] > was.free[i];
    }
    fleet->version += is_narrower;
    if (is.in_service && (is_wider || has_more))
        fleet_note_gain(fleet, host);
    if (is.in_service && is_wider)
        fleet->widened_at = fleet->version;
}

static void count_in_total(struct fleet *fleet, struct host *host)
{
    static const struct amounts nothing;
    const struct amounts *part = host_is_fenced(host, fleet->read_at_ms) ? &nothing : &host->total;
    if (amounts_equal(&host->counted, part))
        return;
    totals_add(&fleet->total, &host->counted, -1);
    totals_add(&fleet->total, part, 1);
    amounts_clear_custom(&host->counted);
    host->counted = nothing;
    amounts_add(&host->counted, part, 1);
}

static void forget_host(struct fleet *fleet, struct host *host)
{
    fleet->version++;
    host->leased_until_ms = 0; /* for whoever still has a reference */
    count_in_total(fleet, host);
    site_clear_members(&host->site);
    g_queue_unlink(&fleet->gainers, &host->in_gainers);
    host->in_gainers.data = NULL;
    g_hash_table_remove(fleet->hosts_by_id, host->id);
    g_hash_table_remove(fleet->restarting, host);
    host_index_move(fleet->hosts->pdata[fleet->hosts->len - 1], host->position);
    host_index_remove(host);
    g_ptr_array_remove_index_fast(fleet->hosts, host->position);
}

static void review(struct fleet *fleet, struct host *host)
{
    int64_t restarting_until_ms = host->released ? host->expires_at_ms + AGENT_RESTART_MS : 0;
    if (restarting_until_ms > fleet->read_at_ms)
        g_hash_table_add(fleet->restarting, host);
    else
        g_hash_table_remove(fleet->restarting, host);

    int64_t lapses_ms[] = { host->fresh_until_ms, host->leased_until_ms, host->penalised_until_ms,
                            restarting_until_ms };
    for (size_t i = 0; i < G_N_ELEMENTS(lapses_ms); i++)
        if (lapses_ms[i] > fleet->read_at_ms)
            fleet->next_lapse_ms = MIN(fleet->next_lapse_ms, lapses_ms[i]);
    compare_offers(fleet, host);
    count_in_total(fleet, host);
    host_index_touch(host);
    host->seen = host->doubted = false;
}

/* A host that the read did not mention can have changed only by the passing of time. */
void fleet_finish_read(struct fleet *fleet, int64_t read_at_ms, bool full)
{
    bool reviews_all = full || read_at_ms >= fleet->next_lapse_ms || read_at_ms < fleet->read_at_ms;
    GPtrArray *hosts = reviews_all ? fleet->hosts : fleet->to_review;
    fleet->read_at_ms = read_at_ms;
    if (reviews_all)
        fleet->next_lapse_ms = INT64_MAX;
    for (unsigned i = hosts->len; i-- > 0;) {
        struct host *host = hosts->pdata[i];
        if (full && !host->seen)
            forget_host(fleet, host);
        else
            review(fleet, host);
    }
    g_ptr_array_set_size(fleet->to_review, 0);
    host_index_settle(fleet->index, read_at_ms);
}

struct demand *fleet_size_demand(const struct fleet *fleet, struct demand *demand)
{
    const struct template_sizes *sizes =
        demand->template ? g_hash_table_lookup(fleet->templates, demand->template) : NULL;
    if (!sizes || !(demand->default_cpu || demand->default_memory ||
                    (demand->default_disk && sizes->disk_mb)))
        return demand_ref(demand);
    struct demand *sized = demand_copy(demand);
    if (demand->default_cpu)
        sized->size.millicpu = sizes->millicpu;
    if (demand->default_memory)
        sized->size.memory_mb = sizes->memory_mb;
    if (demand->default_disk)
        demand_limit_disk(sized, sizes->disk_mb);
    return sized;
}

struct host *fleet_pick(struct fleet *fleet, struct demand *demand, const struct host *avoid,
                        int64_t now_ms)
{
    return host_index_pick(fleet->index, demand, avoid, now_ms);
}

bool fleet_is_worth_awaiting(const struct fleet *fleet, const struct demand *demand)
{
    GHashTableIter all;
    void *host;
    g_hash_table_iter_init(&all, fleet->restarting);
    while (g_hash_table_iter_next(&all, &host, NULL)) {
        struct host leased = *(const struct host *)host;
        leased.leased_until_ms = INT64_MAX;
        if (host_exclusion(&leased, demand, fleet->read_at_ms) == ELIGIBLE)
            return true;
    }
    return false;
}

const struct judgement *fleet_judge(struct fleet *fleet, struct demand *demand)
{
    judgement_clear(&fleet->judgement);
    fleet->judgement = (struct judgement){ 0 };
    host_index_judge(fleet->index, demand, &fleet->judgement);
    return &fleet->judgement;
}

/* A set of the features that hosts declare, or else of their templates. */
static GHashTable *offered_names(const struct fleet *fleet, bool features)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter all;
    void *value;
    g_hash_table_iter_init(&all, fleet->traits);
    for (int seen = 0; seen < SUGGESTIONS_MAX && g_hash_table_iter_next(&all, NULL, &value);
         seen++) {
        const struct traits *traits = value;
        for (char **each = features ? traits->features : traits->artifacts;
             each && *each && seen < SUGGESTIONS_MAX; each++, seen++)
            g_hash_table_add(names, *each);
    }
    return names;
}

static const char *most_similar(GHashTable *names, const char *name)
{
    g_autofree const char **words = (const char **)g_hash_table_get_keys_as_array(names, NULL);
    return suggest(name, words);
}

const char *fleet_similar_template(const struct fleet *fleet, const char *name)
{
    g_autoptr(GHashTable) names = offered_names(fleet, false);
    return most_similar(names, name);
}

const char *fleet_similar_feature(const struct fleet *fleet, const char *name)
{
    /* Without these, a fleet that lacks disk_limit would be told that it meant pids_limit. */
    static const char *const usual[] = {
        "confirm", "streams",   "restart",      "stop_grace", "keep_files", "replace_when",
        "ports",   "cpu_limit", "memory_limit", "pids_limit", "disk_limit",
    };
    g_autoptr(GHashTable) names = offered_names(fleet, true);
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        g_hash_table_add(names, (char *)usual[i]);
    return g_hash_table_contains(names, name) ? NULL : most_similar(names, name);
}

struct pending_placement *pending_placement_new(struct host *host, struct demand *demand)
{
    struct pending_placement *pending = g_new(struct pending_placement, 1);
    *pending =
        (struct pending_placement){ host_ref(host), demand_ref(demand), host->used.net_slots };
    amounts_add(&host->pending, &demand->size, 1);
    host_index_touch(host);
    if (demand->spread)
        site_add_pending_member(&host->site, demand->group, 1);
    return pending;
}

void pending_placement_charge(struct pending_placement *pending, struct project *project)
{
    pending->project = project;
    amounts_add(&project->pending, &pending->demand->size, 1);
}

void pending_placement_free(void *pointer)
{
    struct pending_placement *pending = pointer;
    amounts_add(&pending->host->pending, &pending->demand->size, -1);
    host_index_touch(pending->host);
    if (pending->demand->spread)
        site_add_pending_member(&pending->host->site, pending->demand->group, -1);
    if (pending->project)
        amounts_add(&pending->project->pending, &pending->demand->size, -1);
    host_unref(pending->host);
    demand_unref(pending->demand);
    g_free(pending);
}
