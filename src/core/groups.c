#include "core/groups.h"

#include <string.h>

struct groups {
    GHashTable *by_name;
    uint64_t version;
};

struct headcount {
    int placed, pending;
};

/* A group's members on one host. */
struct presence {
    struct headcount count;
    struct group *group;
    struct site *site;
};

/* It lasts as long as it has a presence. */
struct group {
    char *name;
    GHashTable *presences; /* by the host's id */
    uint64_t version;      /* 0 while its members are only pending */

    char *spread;       /* by which `places` was counted; NULL if that is out of date */
    GHashTable *places; /* a headcount for each */
};

static void group_free(void *pointer)
{
    struct group *group = pointer;
    g_hash_table_unref(group->presences);
    g_hash_table_unref(group->places);
    g_free(group->spread);
    g_free(group->name);
    g_free(group);
}

struct groups *groups_new(void)
{
    struct groups *groups = g_rc_box_new0(struct groups);
    groups->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, group_free);
    return groups;
}

struct groups *groups_ref(struct groups *groups)
{
    return g_rc_box_acquire(groups);
}

static void clear(void *groups)
{
    g_hash_table_unref(((struct groups *)groups)->by_name);
}

void groups_unref(struct groups *groups)
{
    g_rc_box_release_full(groups, clear);
}

uint64_t group_version(const struct groups *groups, const char *name)
{
    const struct group *group = g_hash_table_lookup(groups->by_name, name);
    return group ? group->version : 0;
}

void group_each_site(const struct groups *groups, const char *name,
                     void (*visit)(const struct site *site, void *context), void *context)
{
    const struct group *group = g_hash_table_lookup(groups->by_name, name);
    GHashTableIter presences;
    void *each;
    if (!group)
        return;
    g_hash_table_iter_init(&presences, group->presences);
    while (g_hash_table_iter_next(&presences, NULL, &each))
        visit(((const struct presence *)each)->site, context);
}

/* Keeping count. */

static struct presence *find_presence(struct site *site, const char *name)
{
    struct group *group = g_hash_table_lookup(site->groups->by_name, name);
    if (!group) {
        group = g_new(struct group, 1);
        *group = (struct group){
            g_strdup(name), g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
            .places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)
        };
        g_hash_table_insert(site->groups->by_name, group->name, group);
    }
    struct presence *presence = g_hash_table_lookup(group->presences, site->id);
    if (!presence) {
        presence = g_new(struct presence, 1);
        *presence = (struct presence){ .group = group, .site = site };
        g_hash_table_insert(group->presences, site->id, presence);
    }
    return presence;
}

/* Frees the presence if it has become empty. */
static void recount(struct presence *presence, bool is_from_read)
{
    struct group *group = presence->group;
    struct groups *groups = presence->site->groups;
    g_clear_pointer(&group->spread, g_free);
    if (is_from_read)
        group->version = ++groups->version;
    if (!presence->count.placed && !presence->count.pending)
        g_hash_table_remove(group->presences, presence->site->id);
    if (!g_hash_table_size(group->presences))
        g_hash_table_remove(groups->by_name, group->name);
}

void site_clear_members(struct site *site)
{
    for (GSList *link = site->presences; link; link = link->next) {
        ((struct presence *)link->data)->count.placed = 0;
        recount(link->data, true);
    }
    g_slist_free(g_steal_pointer(&site->presences));
}

void site_add_members(struct site *site, const char *group, int count)
{
    struct presence *presence = find_presence(site, group);
    if (!presence->count.placed)
        site->presences = g_slist_prepend(site->presences, presence);
    presence->count.placed += count;
    recount(presence, true);
}

void site_set_traits(struct site *site, const struct traits *traits)
{
    site->traits = traits;
    for (GSList *link = site->presences; link; link = link->next)
        recount(link->data, true);
}

void site_add_pending_member(struct site *site, const char *group, int count)
{
    struct presence *presence = find_presence(site, group);
    presence->count.pending += count;
    recount(presence, false);
}

/* Judging. */

const char *site_place(const struct site *site, const char *spread)
{
    const char *region = site->traits->region;
    if (g_str_equal(spread, SPREAD_BY_HOST))
        return site->id;
    if (g_str_equal(spread, SPREAD_BY_REGION))
        return region && *region ? region : NULL;
    size_t length = strlen(spread);
    for (char **label = site->traits->labels; label && *label; label++)
        if (strncmp(*label, spread, length) == 0 && (*label)[length] == '=')
            return *label + length + 1;
    return NULL;
}

static void count_places(struct group *group, const char *spread)
{
    GHashTableIter presences;
    void *each;
    g_free(group->spread);
    group->spread = g_strdup(spread);
    g_hash_table_remove_all(group->places);
    g_hash_table_iter_init(&presences, group->presences);
    while (g_hash_table_iter_next(&presences, NULL, &each)) {
        const struct presence *presence = each;
        const char *place = site_place(presence->site, spread);
        if (!place)
            continue;
        struct headcount *count = g_hash_table_lookup(group->places, place);
        if (!count) {
            count = g_new0(struct headcount, 1);
            g_hash_table_insert(group->places, g_strdup(place), count);
        }
        count->placed += presence->count.placed;
        count->pending += presence->count.pending;
    }
}

static struct headcount count_in(struct group *group, const char *spread, const char *place)
{
    if (g_str_equal(spread, SPREAD_BY_HOST)) {
        const struct presence *presence = g_hash_table_lookup(group->presences, place);
        return presence ? presence->count : (struct headcount){ 0 };
    }
    if (g_strcmp0(group->spread, spread) != 0)
        count_places(group, spread);
    const struct headcount *count = g_hash_table_lookup(group->places, place);
    return count ? *count : (struct headcount){ 0 };
}

/* Whether the demand's own sandbox is among the members that were counted in that place. */
static bool is_counted_in(const struct group *group, const struct demand *demand, const char *place)
{
    const struct presence *own =
        demand->present_host ? g_hash_table_lookup(group->presences, demand->present_host) : NULL;
    return own && own->count.placed && g_strcmp0(site_place(own->site, demand->spread), place) == 0;
}

bool site_is_apart(const struct site *site, const struct demand *demand, bool with_pending)
{
    if (g_strcmp0(site->id, demand->present_host) == 0)
        return true;
    const char *place = site_place(site, demand->spread);
    struct group *group = g_hash_table_lookup(site->groups->by_name, demand->group);
    if (!place || !group)
        return place != NULL;
    struct headcount count = count_in(group, demand->spread, place);
    return count.placed == is_counted_in(group, demand, place) && !(with_pending && count.pending);
}
