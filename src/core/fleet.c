#include "core/fleet.h"

#include "base/suggest.h"

enum { RANKINGS_MAX = 16, SUGGESTIONS_MAX = 1000 };

/* A judgement has a bit for each feature, and disk adds one to those that were named. */
G_STATIC_ASSERT(DEMAND_FEATURES_MAX + 1 <= 64);

struct heap_entry {
    double score;
    unsigned index; /* in fleet->hosts; breaks ties */
};

/* The hosts that could take one demand, as a heap. Scores change as placements take room, so an
 * entry is checked when it comes to the top. */
struct ranking {
    struct demand *demand;
    struct heap_entry *heap; /* NULL until first needed */
    size_t count;
    struct judgement judgement;
    bool judged;
};

static void ranking_free(void *pointer)
{
    struct ranking *ranking = pointer;
    judgement_clear(&ranking->judgement);
    demand_unref(ranking->demand);
    g_free(ranking->heap);
    g_free(ranking);
}

struct fleet *fleet_new(enum strategy strategy)
{
    struct fleet *fleet = g_new0(struct fleet, 1);
    fleet->hosts = g_ptr_array_new_with_free_func(host_unref);
    fleet->hosts_by_id = g_hash_table_new(g_str_hash, g_str_equal);
    fleet->traits = g_hash_table_new(g_str_hash, g_str_equal);
    fleet->templates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    fleet->projects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, project_free);
    fleet->groups = groups_new();
    fleet->strategy = strategy;
    return fleet;
}

void fleet_forget_rankings(struct fleet *fleet)
{
    g_queue_clear_full(&fleet->rankings, ranking_free);
}

void fleet_free(struct fleet *fleet)
{
    fleet_forget_rankings(fleet);
    g_hash_table_unref(fleet->hosts_by_id);
    g_hash_table_unref(fleet->traits);
    g_hash_table_unref(fleet->templates);
    g_hash_table_unref(fleet->projects);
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
        g_ptr_array_add(fleet->hosts, host);
        g_hash_table_insert(fleet->hosts_by_id, host->id, host);
        host->in_gainers.data = host;
        g_queue_push_tail_link(&fleet->gainers, &host->in_gainers);
    }
    host->seen = true;
    return host;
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

static void forget_host(struct fleet *fleet, unsigned index)
{
    struct host *host = fleet->hosts->pdata[index];
    fleet->version++;
    host->leased_until_ms = 0; /* for whoever still has a reference */
    site_clear_members(&host->site);
    g_queue_unlink(&fleet->gainers, &host->in_gainers);
    host->in_gainers.data = NULL;
    g_hash_table_remove(fleet->hosts_by_id, host->id);
    g_ptr_array_remove_index_fast(fleet->hosts, index);
}

void fleet_finish_read(struct fleet *fleet, int64_t read_at_ms, bool full)
{
    fleet_forget_rankings(fleet);
    fleet->read_at_ms = read_at_ms;
    for (unsigned i = fleet->hosts->len; i-- > 0;) {
        struct host *host = fleet->hosts->pdata[i];
        if (full && !host->seen) {
            forget_host(fleet, i);
            continue;
        }
        if (host->seen || host_is_stale(host, read_at_ms) || host_is_fenced(host, read_at_ms))
            compare_offers(fleet, host);
        host->seen = host->doubted = false;
    }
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

static struct ranking *find_ranking(struct fleet *fleet, struct demand *demand)
{
    for (GList *link = fleet->rankings.head; link; link = link->next) {
        struct ranking *ranking = link->data;
        if (demand_equal(ranking->demand, demand))
            return ranking;
    }
    if (fleet->rankings.length == RANKINGS_MAX)
        ranking_free(g_queue_pop_tail(&fleet->rankings));
    struct ranking *ranking = g_new0(struct ranking, 1);
    ranking->demand = demand_ref(demand);
    g_queue_push_head(&fleet->rankings, ranking);
    return ranking;
}

static bool outranks(struct heap_entry a, struct heap_entry b)
{
    return a.score > b.score || (a.score == b.score && a.index < b.index);
}

static void sift_down(struct ranking *ranking, size_t at)
{
    struct heap_entry *heap = ranking->heap, entry = heap[at];
    for (size_t child; (child = 2 * at + 1) < ranking->count; at = child) {
        if (child + 1 < ranking->count && outranks(heap[child + 1], heap[child]))
            child++;
        if (!outranks(heap[child], entry))
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

static void rank(const struct fleet *fleet, struct ranking *ranking, int64_t now_ms)
{
    ranking->heap = g_new0(struct heap_entry, fleet->hosts->len + 1);
    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        if (host_available(host, ranking->demand, now_ms))
            ranking->heap[ranking->count++] =
                (struct heap_entry){ host_score(host, fleet->strategy, now_ms), i };
    }
    for (size_t at = ranking->count / 2; at-- > 0;)
        sift_down(ranking, at);
}

struct host *fleet_pick(struct fleet *fleet, struct demand *demand, const struct host *avoid,
                        int64_t now_ms)
{
    struct ranking *ranking = find_ranking(fleet, demand);
    if (!ranking->heap)
        rank(fleet, ranking, now_ms);

    /* An avoided host sinks to the bottom until the next read: it has just let a sandbox down. */
    while (ranking->count) {
        struct heap_entry *top = &ranking->heap[0];
        struct host *host = fleet->hosts->pdata[top->index];
        double score = host == avoid ? -G_MAXDOUBLE : host_score(host, fleet->strategy, now_ms);
        bool available = host_available(host, demand, now_ms);
        if (available && score < top->score)
            top->score = score;
        else if (available && host != avoid)
            return host;
        else if (available && ranking->count == 1)
            return NULL;
        else
            *top = ranking->heap[--ranking->count];
        sift_down(ranking, 0);
    }
    return NULL;
}

void judgement_add(struct judgement *judgement, struct host *host, const struct demand *demand,
                   int64_t now_ms)
{
    enum exclusion exclusion = host_exclusion(host, demand, now_ms);
    judgement->counts[exclusion]++;
    judgement->heard_hosts += host->heartbeat_at_ms != 0;
    if (demand->template && !judgement->template_is_offered)
        judgement->template_is_offered = host_has_artifact(host, demand->template) ||
                                         host_template_fault(host, demand->template);
    for (unsigned i = 0; demand->features && demand->features[i]; i++)
        judgement->declared_features |= (uint64_t)host_has_feature(host, demand->features[i]) << i;
    if (exclusion == ELIGIBLE)
        return;
    double distance = host_distance(host, demand, now_ms);
    if (!judgement->nearest_miss || distance < judgement->nearest_distance) {
        judgement_clear(judgement);
        judgement->nearest_distance = distance;
        judgement->nearest_miss = host_ref(host);
    }
}

void judgement_clear(struct judgement *judgement)
{
    g_clear_pointer(&judgement->nearest_miss, host_unref);
}

const char *judgement_undeclared_feature(const struct judgement *judgement,
                                         const struct demand *demand)
{
    for (unsigned i = 0; demand->features && demand->features[i]; i++)
        if (!(judgement->declared_features >> i & 1))
            return demand->features[i];
    return NULL;
}

const struct judgement *fleet_judge(struct fleet *fleet, struct demand *demand)
{
    struct ranking *ranking = find_ranking(fleet, demand);
    for (unsigned i = 0; !ranking->judged && i < fleet->hosts->len; i++)
        judgement_add(&ranking->judgement, fleet->hosts->pdata[i], demand, fleet->read_at_ms);
    ranking->judged = true;
    return &ranking->judgement;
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
    static const char *const usual[] = { "confirm",      "streams",    "cpu_limit",
                                         "memory_limit", "pids_limit", "disk_limit" };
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
    if (pending->demand->spread)
        site_add_pending_member(&pending->host->site, pending->demand->group, -1);
    if (pending->project)
        amounts_add(&pending->project->pending, &pending->demand->size, -1);
    host_unref(pending->host);
    demand_unref(pending->demand);
    g_free(pending);
}
