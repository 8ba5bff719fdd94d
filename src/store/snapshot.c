#include "store/snapshot.h"

#include <string.h>

#include "base/json.h"
#include "store/db_connection.h"

enum { QUEUE_PAGE = 2000 }; /* as in snapshot_queue.sql */

/* Hands out a row's columns in the order in which the statement lists them. */
struct row {
    const PGresult *result;
    int index, column;
};

static const char *next_text(struct row *row)
{
    return PQgetvalue(row->result, row->index, row->column++);
}

static int64_t next_integer(struct row *row)
{
    return g_ascii_strtoll(next_text(row), NULL, 10);
}

static bool next_flag(struct row *row)
{
    return *next_text(row) == 't';
}

void snapshot_parse_resources(struct amounts *amounts, json_t *resources)
{
    const char *name;
    json_t *amount;
    amounts_clear_custom(amounts);
    json_object_foreach (resources, name, amount)
        amounts_add_custom(amounts, name, amount_to_milli(amount));
}

char **snapshot_parse_labels(json_t *labels)
{
    if (!json_object_size(labels))
        return NULL;
    char **list = g_new0(char *, json_object_size(labels) + 1), **next = list;
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value)
        *next++ = g_strconcat(key, "=", json_string_value(value), NULL);
    return list;
}

char **snapshot_parse_names(json_t *names)
{
    if (!json_array_size(names))
        return NULL;
    char **list = g_new0(char *, json_array_size(names) + 1);
    for (size_t i = 0; i < json_array_size(names); i++)
        list[i] = g_strdup(json_string_value(json_array_get(names, i)));
    return list;
}

/* These seldom change between heartbeats, so they are parsed only when their text has. */
static void read_traits(struct fleet *fleet, struct host *host, const char *source)
{
    if (g_strcmp0(host->traits->source, source) == 0)
        return;
    json_auto_t *parts = json_loads(source, 0, NULL);
    struct traits *traits = traits_new();
    traits->source = g_strdup(source);
    traits->region = g_strdup(json_string_value(json_array_get(parts, 0)));
    traits->labels = snapshot_parse_labels(json_array_get(parts, 1));
    traits->artifacts = snapshot_parse_names(json_array_get(parts, 2));
    traits->cannot_start = g_strdup(json_string_value(json_array_get(parts, 5)));
    traits->template_faults = snapshot_parse_labels(json_array_get(parts, 6));
    traits->features = snapshot_parse_names(json_array_get(parts, 7));
    traits_unref(host->traits);
    host->traits = traits_share(traits, fleet->traits);
    snapshot_parse_resources(&host->total, json_array_get(parts, 3));
    snapshot_parse_resources(&host->used, json_array_get(parts, 4));
    site_set_traits(&host->site, host->traits);
    fleet->version += host->site.presences != NULL;
}

static void read_members(struct fleet *fleet, struct host *host, const char *text)
{
    if (!*text || (!host->site.presences && g_str_equal(text, "{}")))
        return;
    json_auto_t *counts = json_loads(text, 0, NULL);
    const char *group;
    json_t *count;
    fleet->version++;
    site_clear_members(&host->site);
    json_object_foreach (counts, group, count)
        site_add_members(&host->site, group, (int)json_integer_value(count));
}

static void read_agent(const struct snapshot *snapshot, struct row *row)
{
    struct host *host = fleet_update(snapshot->fleet, next_text(row));
    host->heartbeat_at_ms = next_integer(row);
    host->draining = next_flag(row);
    host->stale_noted = next_flag(row);
    host->fresh_until_ms = host->stale_noted ? 0 : host->heartbeat_at_ms + snapshot->stale_after_ms;
    host->penalised_until_ms = next_integer(row);
    host->total.millicpu = next_integer(row);
    host->used.millicpu = next_integer(row);
    host->total.memory_mb = next_integer(row);
    host->used.memory_mb = next_integer(row);
    host->total.disk_mb = next_integer(row);
    host->used.disk_mb = next_integer(row);
    host->total.net_slots = next_integer(row);
    host->used.net_slots = next_integer(row);
    host->sandboxes = next_integer(row);
    host->stream_memory = next_flag(row);
    host->can_freeze = next_flag(row);
    host->foreign.millicpu = next_integer(row);
    host->foreign.memory_mb = next_integer(row);
    host->foreign.disk_mb = next_integer(row);
    read_traits(snapshot->fleet, host, next_text(row));
    read_members(snapshot->fleet, host, next_text(row));
}

static void read_lease(const struct snapshot *snapshot, struct row *row)
{
    struct host *host = fleet_update(snapshot->fleet, next_text(row));
    host->expires_at_ms = next_integer(row);
    host->renewed_at_ms = next_integer(row);
    host->term_open = next_flag(row);
    host->should_renew = next_flag(row);
    host->released = next_flag(row);
    host->ttl_ms = next_integer(row);
    host->barred = next_flag(row);
    host->confirmed_dead = next_flag(row);
    host->leased_until_ms = host->term_open ? host->expires_at_ms : 0;
}

static void read_templates(struct fleet *fleet, const char *text)
{
    json_auto_t *templates = json_loads(text, 0, NULL);
    g_hash_table_remove_all(fleet->templates);
    for (size_t i = 0; i < json_array_size(templates); i++) {
        json_t *template = json_array_get(templates, i);
        struct template_sizes *sizes = g_new(struct template_sizes, 1);
        sizes->millicpu = amount_to_milli(json_object_get(template, "cpu"));
        sizes->memory_mb = field_integer(template, "memory_mb");
        sizes->disk_mb = field_integer(template, "disk_mb");
        g_hash_table_insert(fleet->templates, g_strdup(field_text(template, "name")), sizes);
    }
}

static int64_t read_limit(json_t *project, const char *name)
{
    return json_object_get(project, name) ? field_integer(project, name) : NO_LIMIT;
}

static void read_project(struct fleet *fleet, struct row *row)
{
    json_auto_t *document = json_loads(next_text(row), 0, NULL);
    json_t *used = json_object_get(document, "used"), *cpu = json_object_get(document, "cpu"),
           *limit;
    const char *kept_on = next_text(row), *name;
    struct project *project = fleet_project(fleet, field_text(document, "name"));

    fleet->version++;
    project_reset(project);
    project->share = field_number(document, "share");
    project->limits =
        (struct amounts){ cpu ? amount_to_milli(cpu) : NO_LIMIT, read_limit(document, "memory_mb"),
                          read_limit(document, "sandboxes"), read_limit(document, "disk_mb") };
    json_object_foreach (json_object_get(document, "resources"), name, limit)
        project_limit_custom(project, name, amount_to_milli(limit));
    project->queued_limit = read_limit(document, "queued");
    project->used =
        (struct amounts){ amount_to_milli(json_object_get(used, "cpu")),
                          field_integer(used, "memory_mb"), field_integer(used, "sandboxes"),
                          field_integer(used, "disk_mb") };
    snapshot_parse_resources(&project->used, json_object_get(used, "resources"));
    project->queued = field_integer(used, "queued");
    project->kept_on = *kept_on ? g_strdup(kept_on) : NULL;
}

static void forget_project(void *name, void *project, void *unused)
{
    (void)name, (void)unused;
    project_reset(project);
}

static void read_waiter(const struct snapshot *snapshot, struct row *row)
{
    struct queue_entry like = { (char *)next_text(row) };
    like.generation = next_integer(row);
    const char *project = next_text(row);
    like.priority = (int)next_integer(row);
    like.since_ms = next_integer(row);
    like.until_ms = next_integer(row);
    struct queue_entry *known = queue_find(snapshot->queue, like.id);
    if (*project)
        queue_add(snapshot->queue, &like, project, next_text(row), snapshot->parse_demand);
    else if (!like.generation)
        queue_remove(snapshot->queue, known);
    else if (known && known->generation == like.generation)
        known->is_listed = true;
    else
        g_queue_push_tail(&snapshot->queue->unread, g_strdup(like.id));
}

static void read_queue(const struct snapshot *snapshot, const PGresult *result, bool is_whole)
{
    struct queue *queue = snapshot->queue;
    if (is_whole) {
        g_queue_clear_full(&queue->unread, g_free);
        queue_unlist(&queue->queued);
    }
    for (int i = 0; i < PQntuples(result); i++)
        read_waiter(snapshot, &(struct row){ result, i });
    if (is_whole)
        queue_drop_unlisted(queue, &queue->queued);
    queue->is_loading = (is_whole || queue->is_loading) && queue->unread.length;
}

static void on_read(void *caller, const struct answer *answer)
{
    struct snapshot *snapshot = caller;

    /* After a failure the next read may reach another server, so it starts from nothing. */
    g_clear_pointer(&snapshot->since, g_free);
    if (answer->outcome == OUTCOME_APPLIED) {
        PGresult *const *results = answer->transaction->results;
        struct row start = { results[1] };
        snapshot->since = g_strdup(next_text(&start));
        snapshot->hosts_forgotten = next_integer(&start);
        int64_t read_at_ms = next_integer(&start);
        bool full = next_flag(&start);
        bool has_whole_queue = next_flag(&start);
        read_templates(snapshot->fleet, next_text(&start));
        snapshot->stale_after_ms = next_integer(&start);

        for (int i = 0; i < PQntuples(results[2]); i++)
            read_agent(snapshot, &(struct row){ results[2], i });
        for (int i = 0; i < PQntuples(results[3]); i++)
            read_lease(snapshot, &(struct row){ results[3], i });
        if (full)
            g_hash_table_foreach(snapshot->fleet->projects, forget_project, NULL);
        for (int i = 0; i < PQntuples(results[4]); i++)
            read_project(snapshot->fleet, &(struct row){ results[4], i });
        read_queue(snapshot, results[5], has_whole_queue);
        fleet_finish_read(snapshot->fleet, read_at_ms, full);
    }
    snapshot->done(snapshot->caller, answer);
}

void snapshot_read(struct store *store, struct snapshot *snapshot)
{
    bool knows_queued = snapshot->queue->queued.length || snapshot->queue->unread.length;
    json_t *unread = json_array();
    while (snapshot->queue->unread.length && json_array_size(unread) < QUEUE_PAGE) {
        g_autofree char *id = g_queue_pop_head(&snapshot->queue->unread);
        json_array_append_new(unread, json_string(id));
    }
    store_submit(store, OP_SNAPSHOT,
                 json_pack("{s:s?, s:I, s:I, s:b, s:o}", "since", snapshot->since,
                           "hosts_forgotten", (json_int_t)snapshot->hosts_forgotten,
                           "stale_after_ms", (json_int_t)snapshot->stale_after_ms, "knows_queued",
                           knows_queued, "unread", unread),
                 on_read, snapshot);
}
