#include "core/queue_pass.h"

/* A pass ends early after this much work, counted in hosts looked at. */
enum { VISITS_MAX = 200000, VISITS_PER_PLACEMENT = 200, CANDIDATES_MAX = 64 };

enum { GAINERS_MAX = 128 };

enum precedence { FOR_REPLACEMENT, FOR_OVERDUE, BY_LOAD };

/* A project's part in one pass. */
struct contender {
    struct backlog *backlog;
    GSequenceIter *passed_over;     /* its last line that got nothing; NULL before there is one */
    const struct queue_entry *next; /* NULL once it has no more to try */
    enum precedence precedence;
    double load;
    struct host
        *released; /* where its room was, if letting go of that has not been noted as a gain */
    const struct queue_entry *released_for;
};

struct pass {
    struct queue *queue;
    struct fleet *fleet;
    const struct timing *timing;
    struct queue_actions actions;
    GArray *contenders;
    long visits;
    bool is_unsettled; /* the next read may give another answer, though nothing else changes */
};

/* Finding hosts. Only those that have gained something since a version need be looked at. If there
 * are more than GAINERS_MAX of them, it is quicker to ask the index. */

static bool is_gainer(struct pass *pass, const GList *link, uint64_t since)
{
    pass->visits++;
    return link && ((const struct host *)link->data)->gained_at > since;
}

static bool is_origin(const struct host *host, const struct queue_entry *waiter)
{
    return waiter->owner_id && g_str_equal(host->id, waiter->owner_id);
}

/* A member that leaves makes room on every host of its place, though those have gained nothing. */
static void note_changes_of_group(const struct fleet *fleet, struct line *line)
{
    uint64_t version = line->demand->spread ? group_version(fleet->groups, line->demand->group) : 0;
    if (version == line->group_version)
        return;
    line->group_version = version;
    line->tried_at = 0;
    line->is_hopeless = false;
}

static const struct host *origin_of(const struct pass *pass, const struct queue_entry *waiter)
{
    return waiter->owner_id ? fleet_find(pass->fleet, waiter->owner_id) : NULL;
}

/* What the fleet has for a waiter. */
struct prospect {
    struct host *best;
    bool is_only_pending; /* some host has room that placements have taken, and they may fail */
    bool has_hope;        /* some host could hold it */
};

/* False if there are too many. */
static bool try_gainers(struct pass *pass, const struct queue_entry *waiter,
                        struct prospect *prospect)
{
    const struct fleet *fleet = pass->fleet;
    const struct line *line = waiter->line;
    double best_score = 0;
    unsigned tried = 0;
    for (GList *link = fleet->gainers.head; is_gainer(pass, link, line->tried_at);
         link = link->next) {
        struct host *host = link->data;
        if (tried++ == GAINERS_MAX)
            return false;
        if (!host_could_hold(host, line->demand, fleet->read_at_ms) || is_origin(host, waiter))
            continue;
        prospect->has_hope = true;
        if (!host_available(host, line->demand, fleet->read_at_ms)) {
            prospect->is_only_pending |=
                host_exclusion(host, line->demand, fleet->read_at_ms) == ELIGIBLE;
            continue;
        }
        double score = host_score(host, fleet->strategy, fleet->read_at_ms);
        if (!prospect->best || score > best_score ||
            (score == best_score && host->position < prospect->best->position)) {
            prospect->best = host;
            best_score = score;
        }
    }
    return true;
}

static struct prospect try_index(struct pass *pass, const struct queue_entry *waiter)
{
    struct host_index *index = pass->fleet->index;
    const struct demand *demand = waiter->line->demand;
    const struct host *origin = origin_of(pass, waiter);
    uint64_t steps = host_index_steps(index);
    struct host *best = host_index_pick(index, demand, origin, pass->fleet->read_at_ms);
    struct prospect prospect = { best, !best && host_index_has_eligible(index, demand, origin),
                                 best != NULL };
    if (!best && waiter->line->is_hopeless) {
        g_autoptr(GPtrArray) able = g_ptr_array_new();
        host_index_list_able(index, demand, origin, able, 1);
        prospect.has_hope = able->len;
    }
    pass->visits += (long)(host_index_steps(index) - steps);
    return prospect;
}

static struct host *find_room(struct pass *pass, const struct queue_entry *waiter)
{
    struct line *line = waiter->line;
    struct prospect prospect = { 0 };
    note_changes_of_group(pass->fleet, line);
    if (line->is_hopeless && line->tried_at >= pass->fleet->widened_at)
        return NULL;
    if (!try_gainers(pass, waiter, &prospect))
        prospect = try_index(pass, waiter);
    line->is_hopeless &= !prospect.has_hope;
    pass->is_unsettled |= prospect.is_only_pending;
    if (!prospect.best && !prospect.is_only_pending)
        line->tried_at = pass->fleet->version;
    return prospect.best;
}

/* Hosts that could hold the waiter, with those that gained latest first. */
static GPtrArray *find_candidates(struct pass *pass, const struct queue_entry *waiter,
                                  uint64_t since)
{
    const struct demand *demand = waiter->line->demand;
    GPtrArray *hosts = g_ptr_array_new();
    unsigned tried = 0;
    for (GList *link = pass->fleet->gainers.head;
         hosts->len < CANDIDATES_MAX && is_gainer(pass, link, since); link = link->next) {
        if (tried++ == GAINERS_MAX) {
            host_index_list_able(pass->fleet->index, demand, origin_of(pass, waiter), hosts,
                                 CANDIDATES_MAX);
            break;
        }
        if (host_could_hold(link->data, demand, pass->fleet->read_at_ms) &&
            !is_origin(link->data, waiter))
            g_ptr_array_add(hosts, link->data);
    }
    return hosts;
}

/* Keeping room. */

/* The host that the database names, or until it has chosen, one of this controller's own choice. */
static struct host *host_to_keep(struct pass *pass, const struct queue_entry *waiter)
{
    const struct backlog *backlog = waiter->line->backlog;
    const struct demand *demand = waiter->line->demand;
    const char *agreed = backlog->project->kept_on;
    int64_t now_ms = pass->fleet->read_at_ms;
    struct host *known[] = { agreed ? fleet_find(pass->fleet, agreed) : NULL, backlog->kept_host };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (known[i] && host_could_hold(known[i], demand, now_ms) && !is_origin(known[i], waiter))
            return known[i];

    g_autoptr(GPtrArray) hosts = find_candidates(pass, waiter, 0);
    struct host *nearest = NULL;
    for (unsigned i = 0; i < hosts->len; i++)
        if (!nearest ||
            host_distance(hosts->pdata[i], demand, now_ms) < host_distance(nearest, demand, now_ms))
            nearest = hosts->pdata[i];
    return nearest;
}

/* For a new keeper or host, within a tick. After that once an interval, in case a host where others
 * come and go would serve better than one whose sandboxes stay. */
static void propose_if_due(struct pass *pass, struct backlog *backlog)
{
    int64_t now_ms = pass->fleet->read_at_ms, waited_ms = ABS(now_ms - backlog->proposed_at_ms);
    bool is_agreed =
        backlog->has_proposed && !g_strcmp0(backlog->project->kept_on, backlog->kept_host->id);
    pass->is_unsettled |= !is_agreed;
    if (waited_ms < (is_agreed ? pass->timing->renew_interval_ms : pass->timing->tick_ms))
        return;

    g_autoptr(GPtrArray) hosts =
        find_candidates(pass, backlog->keeper, is_agreed ? backlog->proposed_at : 0);
    if (!g_ptr_array_find(hosts, backlog->kept_host, NULL))
        g_ptr_array_add(hosts, backlog->kept_host);
    if (!is_agreed || hosts->len > 1)
        pass->actions.propose(pass->actions.context, backlog->keeper, hosts);
    backlog->has_proposed = true;
    backlog->proposed_at_ms = now_ms;
    backlog->proposed_at = pass->fleet->version;
}

static bool keep_room(struct pass *pass, struct queue_entry *waiter)
{
    struct backlog *backlog = waiter->line->backlog;
    struct host *host = waiter->line->is_hopeless ? NULL : host_to_keep(pass, waiter);
    waiter->line->is_hopeless = !host;
    if (!host)
        return false;
    host_ref(host);
    g_clear_pointer(&backlog->kept_host, host_unref);
    backlog->kept_host = host;
    backlog_set_keeper(backlog, waiter);
    backlog_hold(backlog);
    propose_if_due(pass, backlog);
    return true;
}

/* Taking turns. */

static void note_overtaking(struct pass *pass, const struct backlog *winner,
                            const struct host *host)
{
    for (unsigned i = 0; i < pass->contenders->len; i++) {
        struct backlog *other = g_array_index(pass->contenders, struct contender, i).backlog;
        if (other != winner && other->keeper && !other->kept_demand && other->kept_host == host &&
            ++other->overtaken == OVERTAKEN_MAX)
            other->overdue_at = ++pass->fleet->version;
    }
}

static GSequenceIter *next_line(const struct contender *contender)
{
    return contender->passed_over ? g_sequence_iter_next(contender->passed_over)
                                  : g_sequence_get_begin_iter(contender->backlog->lines);
}

/* Tries its lines until something happens that could change whose turn it is. */
static void take_turn(struct pass *pass, struct contender *contender)
{
    struct backlog *backlog = contender->backlog;
    for (GSequenceIter *at = next_line(contender);
         !g_sequence_iter_is_end(at) && pass->visits < VISITS_MAX; at = g_sequence_iter_next(at)) {
        struct queue_entry *waiter = line_first(g_sequence_get(at));
        const struct amounts *size = &waiter->line->demand->size;
        if (contender->precedence == FOR_REPLACEMENT && !waiter->owner_id)
            return;

        bool is_within_quota = waiter->owner_id || project_has_room(backlog->project, size);
        bool may_go = is_within_quota && !queue_has_expired(pass->queue, waiter);
        struct host *host = may_go ? find_room(pass, waiter) : NULL;
        if (host && !waiter->line->demand->is_early) {
            pass->visits += VISITS_PER_PLACEMENT;
            pass->actions.place(pass->actions.context, waiter, host);
            note_overtaking(pass, backlog, host);
            if (backlog->keeper == waiter)
                backlog_set_keeper(backlog, NULL);
            queue_take_out(waiter);
            return;
        }
        contender->passed_over = at;
        if (!is_within_quota)
            pass->is_unsettled |= backlog->project->pending.net_slots > 0;
        else if (may_go && !backlog->kept_demand && keep_room(pass, waiter))
            return;
    }
}

static int compare_contenders(const void *one, const void *other, void *unused)
{
    (void)unused;
    const struct contender *a = one, *b = other;
    if (a->precedence != b->precedence)
        return (int)a->precedence - (int)b->precedence;
    if (a->precedence == FOR_OVERDUE)
        return a->backlog->overdue_at < b->backlog->overdue_at ? -1 : 1;
    if (a->load != b->load)
        return a->load < b->load ? -1 : 1;
    return a->next->generation < b->next->generation ? -1 : 1;
}

static void line_up(const struct pass *pass, GSequence *order, struct contender *contender)
{
    const struct backlog *backlog = contender->backlog;
    GSequenceIter *at = next_line(contender);
    contender->next = g_sequence_iter_is_end(at) ? NULL : line_first(g_sequence_get(at));
    if (!contender->next)
        return;
    contender->precedence = contender->next->owner_id                      ? FOR_REPLACEMENT
                            : backlog->overdue_at && !backlog->kept_demand ? FOR_OVERDUE
                                                                           : BY_LOAD;
    contender->load = project_load(backlog->project, &pass->fleet->total);
    g_sequence_insert_sorted(order, contender, compare_contenders, NULL);
}

/* Room that was kept is given out again from the start, since the order may have changed. A pass
 * that goes on from one that was cut short does not count that as news, or it might never get
 * further. */
static void begin(struct pass *pass)
{
    GHashTableIter backlogs;
    void *each;
    g_hash_table_iter_init(&backlogs, pass->queue->backlogs);
    while (g_hash_table_iter_next(&backlogs, NULL, &each)) {
        struct contender contender = { each };
        if (contender.backlog->kept_demand && pass->queue->was_cut_short) {
            contender.released = host_ref(contender.backlog->kept_host);
            contender.released_for = contender.backlog->keeper;
        } else if (contender.backlog->kept_demand) {
            fleet_note_gain(pass->fleet, contender.backlog->kept_host);
        }
        backlog_release(contender.backlog);
        g_array_append_val(pass->contenders, contender);
    }
}

/* A keeper that the pass did not reach has its room as before. */
static void end(struct pass *pass)
{
    for (unsigned i = 0; i < pass->contenders->len; i++) {
        const struct contender *contender = &g_array_index(pass->contenders, struct contender, i);
        struct backlog *backlog = contender->backlog;
        if (!backlog->kept_demand && backlog->keeper && contender->next)
            backlog_hold(backlog);
        else if (!backlog->kept_demand)
            backlog_set_keeper(backlog, NULL);
        if (!contender->released)
            continue;
        if (!backlog->keeper || backlog->keeper != contender->released_for ||
            backlog->kept_host != contender->released)
            fleet_note_gain(pass->fleet, contender->released);
        host_unref(contender->released);
    }
}

bool queue_pass(struct queue *queue, const struct timing *timing, struct queue_actions actions)
{
    if (queue->passed_at == queue->fleet->version || !g_hash_table_size(queue->backlogs) ||
        queue->is_loading)
        return true;
    g_autoptr(GArray) contenders = g_array_new(false, false, sizeof(struct contender));
    g_autoptr(GSequence) order = g_sequence_new(NULL);
    struct pass pass = { queue, queue->fleet, timing, actions, contenders };

    begin(&pass);
    for (unsigned i = 0; i < contenders->len; i++)
        line_up(&pass, order, &g_array_index(contenders, struct contender, i));
    while (!g_sequence_is_empty(order) && pass.visits < VISITS_MAX) {
        GSequenceIter *first = g_sequence_get_begin_iter(order);
        struct contender *contender = g_sequence_get(first);
        g_sequence_remove(first);
        take_turn(&pass, contender);
        line_up(&pass, order, contender);
    }
    end(&pass);

    bool is_whole = g_sequence_is_empty(order);
    if (is_whole && !pass.is_unsettled && !queue->was_cut_short)
        queue->passed_at = queue->fleet->version;
    queue->was_cut_short = !is_whole;
    return is_whole;
}

static bool has_hope(const struct backlog *backlog)
{
    GSequenceIter *at = g_sequence_get_begin_iter(backlog->lines);
    while (!g_sequence_iter_is_end(at) && ((const struct line *)g_sequence_get(at))->is_hopeless)
        at = g_sequence_iter_next(at);
    return !g_sequence_iter_is_end(at);
}

size_t queue_projects_ahead(const struct queue *queue, const struct project *project)
{
    const struct totals *total = &queue->fleet->total;
    double load = project_load(project, total);
    size_t ahead = 0;
    GHashTableIter backlogs;
    void *other, *backlog;
    g_hash_table_iter_init(&backlogs, queue->backlogs);
    while (g_hash_table_iter_next(&backlogs, &other, &backlog))
        ahead += project_load(other, total) < load && has_hope(backlog);
    return ahead;
}
