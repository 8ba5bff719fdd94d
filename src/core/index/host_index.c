#include "core/index/host_index.h"

void host_index_touch(struct host *host)
{
    struct index_entry *entry = host->indexed;
    if (!entry || entry->in_touched.data)
        return;
    entry->in_touched.data = entry;
    g_queue_push_tail_link(&entry->index->touched, &entry->in_touched);
}

static void remark(struct host *host)
{
    host->indexed->has_old_marks = true;
    host_index_touch(host);
}

struct host_index *host_index_new(enum strategy strategy, GHashTable *hosts_by_id,
                                  const struct groups *groups)
{
    struct host_index *index = g_new(struct host_index, 1);
    *index = (struct host_index){ strategy, hosts_by_id, groups };
    tags_init(&index->tags, remark);
    return index;
}

void host_index_free(struct host_index *index)
{
    tags_clear(&index->tags);
    for (int axis = AXIS_CUSTOM; axis < AXES; axis++)
        g_free(index->resources[axis]);
    g_free(index);
}

void host_index_add(struct host_index *index, struct host *host)
{
    host->indexed = g_new(struct index_entry, 1);
    *host->indexed = (struct index_entry){ { .host = host }, index };
    host_index_touch(host);
}

void host_index_remove(struct host *host)
{
    struct index_entry *entry = g_steal_pointer(&host->indexed);
    struct host_index *index = entry->index;
    if (entry->in_touched.data)
        g_queue_unlink(&index->touched, &entry->in_touched);
    tree_remove(&index->root, &entry->leaf);
    tags_remove(&index->tags, host, entry->tags);
    g_clear_pointer(&entry->traits, traits_unref);
    g_free(entry);
}

void host_index_move(struct host *host, unsigned position)
{
    tree_remove(&host->indexed->index->root, &host->indexed->leaf);
    host->position = position;
    host_index_touch(host);
}

enum axis host_index_axis(const struct host_index *index, const char *resource)
{
    int axis = AXIS_CUSTOM;
    while (axis < AXES && g_strcmp0(index->resources[axis], resource) != 0)
        axis++;
    return axis;
}

static void update_tags(struct index_entry *entry)
{
    struct host *host = entry->leaf.host;
    if (entry->traits != host->traits) {
        tags_remove(&entry->index->tags, host, entry->tags);
        entry->tags = tags_add(&entry->index->tags, host);
        g_clear_pointer(&entry->traits, traits_unref);
        entry->traits = traits_ref(host->traits);
    } else if (!entry->has_old_marks) {
        return;
    }
    entry->has_old_marks = false;
    entry->tag_marks = 0;
    for (struct tag **tag = entry->tags; *tag; tag++)
        entry->tag_marks |= (*tag)->mark;
}

static uint64_t own_marks(const struct host *host, int64_t now_ms)
{
    return (host->draining ? MARK_DRAINING : 0) | (host_is_stale(host, now_ms) ? MARK_STALE : 0) |
           (host_is_fenced(host, now_ms) ? MARK_FENCED : 0) |
           (host->traits->cannot_start ? MARK_CANNOT_START : 0) |
           (host->heartbeat_at_ms ? 0 : MARK_UNHEARD) |
           (now_ms < host->penalised_until_ms ? MARK_PENALISED : 0) |
           (host->stream_memory ? MARK_STREAMS_MEMORY : 0) |
           (host->can_freeze ? MARK_CAN_FREEZE : 0);
}

static void measure(struct bounds *bounds, enum axis axis, int64_t total, int64_t used,
                    int64_t pending)
{
    bounds->most_total[axis] = (int32_t)CLAMP(total, 0, AXIS_MAX);
    bounds->most_free[axis] = (int32_t)CLAMP(total - used, 0, AXIS_MAX);
    bounds->least_free[axis] = (int32_t)CLAMP(total - used - pending, 0, AXIS_MAX);
}

static void refile(struct host_index *index, struct index_entry *entry)
{
    const struct host *host = entry->leaf.host;
    const struct amounts *total = &host->total, *used = &host->used, *pending = &host->pending;
    update_tags(entry);
    uint64_t marks = entry->tag_marks | own_marks(host, index->read_at_ms);
    struct bounds bounds = { marks,
                             marks,
                             host_score(host, index->strategy, INT64_MAX),
                             host->penalised_until_ms,
                             .hosts = 1,
                             .first_position = host->position };
    measure(&bounds, AXIS_MEMORY, total->memory_mb, used->memory_mb, pending->memory_mb);
    measure(&bounds, AXIS_CPU, total->millicpu, used->millicpu, pending->millicpu);
    measure(&bounds, AXIS_DISK, total->disk_mb, used->disk_mb, pending->disk_mb);
    measure(&bounds, AXIS_SLOTS, total->net_slots, used->net_slots, pending->net_slots);
    for (size_t i = 0; i < total->custom_count; i++) {
        const char *name = total->custom[i].name;
        enum axis axis = host_index_axis(index, name);
        if (axis == AXES && (axis = host_index_axis(index, NULL)) < AXES)
            index->resources[axis] = g_strdup(name);
        if (axis < AXES)
            measure(&bounds, axis, total->custom[i].milli, amounts_custom(used, name),
                    amounts_custom(pending, name));
    }
    tree_put(&index->root, &entry->leaf, &bounds);
}

void host_index_settle(struct host_index *index, int64_t read_at_ms)
{
    index->read_at_ms = read_at_ms;
    for (GList *link; (link = g_queue_pop_head_link(&index->touched));)
        refile(index, g_steal_pointer(&link->data));
    tree_gather(index->root);
}
