#include "core/index/query.h"

enum bearing { NEEDED, SHUNNED, TELLING };

static void ask(struct query *query, enum bearing bearing, enum tag_kind kind, const char *name,
                const char *value)
{
    struct host_index *index = query->index;
    unsigned fleet_size = g_hash_table_size(index->hosts_by_id);
    struct tag *tag = tags_ask(&index->tags, kind, name, value, fleet_size);
    if (!tag) {
        query->is_impossible |= bearing == NEEDED;
    } else if (g_hash_table_size(tag->hosts) == fleet_size) {
        query->is_impossible |= bearing == SHUNNED;
    } else if (tag->mark) {
        query->needed |= bearing == NEEDED ? tag->mark : 0;
        query->shunned |= bearing == SHUNNED ? tag->mark : 0;
        query->telling |= tag->mark;
    } else {
        query->unmarked = g_slist_prepend(query->unmarked, tag);
        if (bearing == NEEDED && (!query->rarest || g_hash_table_size(tag->hosts) <
                                                        g_hash_table_size(query->rarest->hosts)))
            query->rarest = tag;
    }
}

/* A member's place is closed to the demand, unless that member is the demand's own sandbox. */
static void ask_about_member(const struct site *site, void *context)
{
    struct query *query = context;
    const char *spread = query->demand->spread, *place = site_place(site, spread);
    if (!place)
        return;
    enum bearing bearing = site_is_apart(site, query->demand, false) ? TELLING : SHUNNED;
    if (g_str_equal(spread, SPREAD_BY_REGION))
        ask(query, bearing, TAG_REGION, place, NULL);
    else
        ask(query, bearing, TAG_LABEL, spread, place);
}

static struct query translate(struct host_index *index, const struct demand *demand)
{
    const struct amounts *size = &demand->size;
    struct query query = {
        index,
        demand,
        .needed = (demand->stream_memory ? MARK_STREAMS_MEMORY : 0) |
                  (demand->needs_freeze ? MARK_CAN_FREEZE : 0),
        .shunned = MARK_DRAINING | MARK_STALE | MARK_FENCED | MARK_CANNOT_START,
        .size = { size->memory_mb, size->millicpu, size->disk_mb, size->net_slots },
    };
    query.telling = query.needed | query.shunned | MARK_UNHEARD;
    for (size_t i = 0; i < size->custom_count; i++) {
        enum axis axis = host_index_axis(index, size->custom[i].name);
        if (axis < AXES)
            query.size[axis] = size->custom[i].milli;
        else /* while an axis is spare, every resource that a host offers has one */
            query.is_impossible |= !index->resources[AXES - 1];
    }

    if (demand->region)
        ask(&query, NEEDED, TAG_REGION, demand->region, NULL);
    for (char **label = demand->labels; label && *label; label++)
        ask(&query, NEEDED, TAG_LABEL, *label, NULL);
    for (char **name = demand->features; name && *name; name++)
        ask(&query, NEEDED, TAG_FEATURE, *name, NULL);
    if (demand->template) {
        ask(&query, NEEDED, TAG_TEMPLATE, demand->template, NULL);
        ask(&query, TELLING, TAG_WITHHELD, demand->template, NULL);
    } else {
        ask(&query, SHUNNED, TAG_WITHHELD, DEFAULT_TEMPLATE, NULL);
    }
    if (demand->spread && !g_str_equal(demand->spread, SPREAD_BY_HOST)) {
        ask(&query, NEEDED, TAG_PLACE, demand->spread, NULL);
        group_each_site(index->groups, demand->group, ask_about_member, &query);
    }
    if (demand->present_host)
        query.present_host = g_hash_table_lookup(index->hosts_by_id, demand->present_host);
    return query;
}

/* Asking for a tag can move a mark, even from a tag that this demand named a moment before. */
struct query query_new(struct host_index *index, const struct demand *demand)
{
    for (;;) {
        host_index_settle(index, index->read_at_ms);
        struct query query = translate(index, demand);
        if (!index->touched.length)
            return query;
        query_clear(&query);
    }
}

void query_clear(struct query *query)
{
    g_slist_free(query->unmarked);
}
