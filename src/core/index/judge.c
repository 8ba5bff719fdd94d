/* Counting the hosts by why they refuse a demand, and finding the nearest miss.
 *
 * If a branch's hosts agree in every mark that bears on the demand, they differ only in their room,
 * and one of them can answer for all. Hosts that are special in a way that marks do not show, by a
 * rare tag or a member of the group, are stamped first, and no branch above one is taken whole. */
#include "core/index/judge.h"

#include "core/index/query.h"

struct hearing {
    struct query query;
    struct judgement *judgement;
    uint64_t stamp;
};

/* One more axis of least_shortage. True if every host is short along it. */
static bool weigh_axis(const struct bounds *bounds, enum axis axis, int64_t needed, double *least)
{
    int64_t most = axis < AXES ? bounds->most_free[axis] : AXIS_MAX;
    bool are_all_short = most < MIN(needed, AXIS_MAX);
    if (needed && (axis == AXES || bounds->least_free[axis] < needed))
        *least = MIN(*least, shortage_distance(are_all_short ? most : needed - 1, needed));
    return are_all_short;
}

/* A host's distance counts the first thing that it is short of. No host in the branch has less. */
static double least_shortage(const struct query *query, const struct bounds *bounds)
{
    const struct amounts *size = &query->demand->size;
    double least = G_MAXDOUBLE;
    for (int axis = 0; axis < AXIS_CUSTOM; axis++)
        if (weigh_axis(bounds, axis, query->size[axis], &least))
            return least;
    for (size_t i = 0; i < size->custom_count; i++)
        if (weigh_axis(bounds, host_index_axis(query->index, size->custom[i].name),
                       size->custom[i].milli, &least))
            return least;
    return 0;
}

static double distance_floor(const struct query *query, const struct bounds *bounds, double misfit)
{
    return misfit +
           room_distance(least_shortage(query, bounds), query_exceeds(query, bounds->most_total));
}

/* In a branch whose hosts are all excluded, and all have that misfit. */
static void find_nearest(struct hearing *hearing, const struct branch *branch, double misfit,
                         double floor)
{
    const struct query *query = &hearing->query;
    query->index->steps++;
    if (!judgement_is_nearer(hearing->judgement, floor, branch->bounds.first_position))
        return;
    if (!branch->sides[0]) {
        struct host *host = branch_host(branch);
        judgement_note_miss(hearing->judgement, host,
                            host_distance(host, query->demand, query->index->read_at_ms));
        return;
    }
    const struct bounds *left = &branch->sides[0]->bounds, *right = &branch->sides[1]->bounds;
    double floors[] = { distance_floor(query, left, misfit), distance_floor(query, right, misfit) };
    int first = floors[0] == floors[1] ? right->first_position < left->first_position
                                       : floors[1] < floors[0];
    find_nearest(hearing, branch->sides[first], misfit, floors[first]);
    find_nearest(hearing, branch->sides[!first], misfit, floors[!first]);
}

/* False if the branch's hosts may not all be excluded for one reason. */
static bool judge_as_one(struct hearing *hearing, const struct branch *branch)
{
    const struct query *query = &hearing->query;
    const struct bounds *bounds = &branch->bounds;
    if (branch->stamp == hearing->stamp || (bounds->any_marks ^ bounds->all_marks) & query->telling)
        return false;
    const struct host *any = branch_host(branch);
    enum exclusion exclusion = host_exclusion(any, query->demand, query->index->read_at_ms);
    if (exclusion >= EXCLUDED_INSUFFICIENT_CAPACITY && !query_exceeds(query, bounds->most_free))
        return false;
    judgement_count(hearing->judgement, any, query->demand, exclusion, bounds->hosts);
    double misfit = host_misfit(any, query->demand, query->index->read_at_ms);
    find_nearest(hearing, branch, misfit, distance_floor(query, bounds, misfit));
    return true;
}

static void judge(struct hearing *hearing, const struct branch *branch)
{
    const struct query *query = &hearing->query;
    query->index->steps++;
    if (!branch->sides[0]) {
        judgement_add(hearing->judgement, branch_host(branch), query->demand,
                      query->index->read_at_ms);
    } else if (!judge_as_one(hearing, branch)) {
        /* The likelier side first, so that its nearest miss rules out most of the other. */
        int first = (branch->sides[1]->bounds.any_marks & query->needed) == query->needed &&
                    !(branch->sides[1]->bounds.all_marks & query->shunned);
        judge(hearing, branch->sides[first]);
        judge(hearing, branch->sides[!first]);
    }
}

static void single_out(void *host, void *unused, void *hearing)
{
    (void)unused;
    tree_stamp(&((struct host *)host)->indexed->leaf, ((struct hearing *)hearing)->stamp);
}

static void single_out_member(const struct site *site, void *hearing)
{
    const struct host_index *index = ((struct hearing *)hearing)->query.index;
    struct host *host = g_hash_table_lookup(index->hosts_by_id, site->id);
    if (host)
        single_out(host, NULL, hearing);
}

void host_index_judge(struct host_index *index, const struct demand *demand,
                      struct judgement *judgement)
{
    struct hearing hearing = { query_new(index, demand), judgement, ++index->last_stamp };
    for (GSList *link = hearing.query.unmarked; link; link = link->next)
        g_hash_table_foreach(((struct tag *)link->data)->hosts, single_out, &hearing);
    if (demand->spread)
        group_each_site(index->groups, demand->group, single_out_member, &hearing);
    if (hearing.query.present_host)
        single_out(hearing.query.present_host, NULL, &hearing);
    if (index->root)
        judge(&hearing, index->root);
    query_clear(&hearing.query);
}
