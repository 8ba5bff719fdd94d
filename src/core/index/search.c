/* One walk serves each question: it passes over branches whose marks or room rule them out, and
 * offers every other host to the question's own test. */
#include "core/index/search.h"

#include "core/index/query.h"

struct host_search {
    struct query query;
    const struct host *avoid;
    int64_t now_ms;
    void (*consider)(struct host_search *search, struct host *host);
    bool once_empty; /* it is about hosts' sizes, and not their free room */
    bool is_done;

    struct host *best; /* once there is one, only branches that could beat it are walked */
    double best_score;

    GPtrArray *found;
    unsigned limit;
};

static bool beats_best(const struct host_search *search, double score, unsigned position)
{
    return !search->best || score > search->best_score ||
           (score == search->best_score && position < search->best->position);
}

/* No host in the branch that has room for the demand scores more. */
static double score_ceiling(const struct host_search *search, const struct bounds *bounds)
{
    const int64_t *size = search->query.size;
    double score = bounds->best_score;
    if (search->query.index->strategy == STRATEGY_PACK) {
        double tightest = room_score(MAX(bounds->least_free[AXIS_CPU], size[AXIS_CPU]),
                                     MAX(bounds->least_free[AXIS_MEMORY], size[AXIS_MEMORY]),
                                     bounds->any_marks & MARK_STREAMS_MEMORY, STRATEGY_PACK);
        score = MIN(score, tightest);
    }
    return search->now_ms < bounds->penalised_until_ms ? score - SCORE_PENALTY : score;
}

static void offer(struct host_search *search, struct host *host)
{
    search->query.index->steps++;
    if (host != search->avoid && !search->is_done)
        search->consider(search, host);
}

static void walk(struct host_search *search, const struct branch *branch, double ceiling)
{
    const struct query *query = &search->query;
    const struct bounds *bounds = &branch->bounds;
    query->index->steps++;
    if (search->is_done || !beats_best(search, ceiling, bounds->first_position) ||
        (bounds->any_marks & query->needed) != query->needed ||
        bounds->all_marks & query->shunned ||
        query_exceeds(query, search->once_empty ? bounds->most_total : bounds->most_free))
        return;
    if (!branch->sides[0]) {
        offer(search, branch_host(branch));
        return;
    }
    const struct bounds *left = &branch->sides[0]->bounds, *right = &branch->sides[1]->bounds;
    double ceilings[] = { score_ceiling(search, left), score_ceiling(search, right) };
    int first = ceilings[0] == ceilings[1] ? right->first_position < left->first_position
                                           : ceilings[1] > ceilings[0];
    walk(search, branch->sides[first], ceilings[first]);
    walk(search, branch->sides[!first], ceilings[!first]);
}

static void run(struct host_search *search, struct host_index *index, const struct demand *demand)
{
    struct query *query = &search->query;
    *query = query_new(index, demand);
    if (query->present_host)
        offer(search, query->present_host);
    if (!query->is_impossible && query->rarest) {
        GHashTableIter hosts;
        void *host;
        g_hash_table_iter_init(&hosts, query->rarest->hosts);
        while (!search->is_done && g_hash_table_iter_next(&hosts, &host, NULL))
            offer(search, host);
    } else if (!query->is_impossible && index->root) {
        walk(search, index->root, G_MAXDOUBLE);
    }
    query_clear(query);
}

static void keep_if_best(struct host_search *search, struct host *host)
{
    double score = host_score(host, search->query.index->strategy, search->now_ms);
    if (beats_best(search, score, host->position) &&
        host_available(host, search->query.demand, search->now_ms)) {
        search->best = host;
        search->best_score = score;
    }
}

struct host *host_index_pick(struct host_index *index, const struct demand *demand,
                             const struct host *avoid, int64_t now_ms)
{
    struct host_search search = { .avoid = avoid, .now_ms = now_ms, .consider = keep_if_best };
    run(&search, index, demand);
    return search.best;
}

static void stop_if_eligible(struct host_search *search, struct host *host)
{
    search->is_done = host_exclusion(host, search->query.demand, search->now_ms) == ELIGIBLE;
}

bool host_index_has_eligible(struct host_index *index, const struct demand *demand,
                             const struct host *avoid)
{
    struct host_search search = { .avoid = avoid,
                                  .now_ms = index->read_at_ms,
                                  .consider = stop_if_eligible };
    run(&search, index, demand);
    return search.is_done;
}

static void list_if_able(struct host_search *search, struct host *host)
{
    if (host_could_hold(host, search->query.demand, search->now_ms) &&
        !g_ptr_array_find(search->found, host, NULL))
        g_ptr_array_add(search->found, host);
    search->is_done = search->found->len >= search->limit;
}

void host_index_list_able(struct host_index *index, const struct demand *demand,
                          const struct host *avoid, GPtrArray *hosts, unsigned limit)
{
    struct host_search search = { .avoid = avoid,
                                  .now_ms = index->read_at_ms,
                                  .consider = list_if_able,
                                  .once_empty = true,
                                  .is_done = hosts->len >= limit,
                                  .found = hosts,
                                  .limit = limit };
    run(&search, index, demand);
}

uint64_t host_index_steps(const struct host_index *index)
{
    return index->steps;
}
