#include "core/queue.h"

#include <string.h>

/* Every controller has the whole queue in memory. These are for each project; the last holds once
 * the queue as a whole is crowded. */
enum {
    QUEUED_MAX = 200000,
    KEY_BYTES_MAX = 4 << 20,
    CROWDED = 300000,
    QUEUED_MAX_IF_CROWDED = 1000
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_waiters(const void *one, const void *other, void *unused)
{
    (void)unused;
    const struct queue_entry *a = one, *b = other;
    if (!a->owner_id != !b->owner_id)
        return a->owner_id ? -1 : 1;
    if (a->line->demand->is_early != b->line->demand->is_early)
        return a->line->demand->is_early ? 1 : -1;
    if (a->priority != b->priority)
        return COMPARE(b->priority, a->priority);
    return a->generation != b->generation ? COMPARE(a->generation, b->generation)
                                          : strcmp(a->id, b->id);
}

static int compare_lines(const void *a, const void *b, void *unused)
{
    return compare_waiters(line_first(a), line_first(b), unused);
}

static int compare_deadlines(const void *a, const void *b, void *unused)
{
    (void)unused;
    return COMPARE(((const struct queue_entry *)a)->until_ms,
                   ((const struct queue_entry *)b)->until_ms);
}

struct queue_entry *line_first(const struct line *line)
{
    return g_sequence_get(g_sequence_get_begin_iter(line->waiters));
}

/* After its first waiter has changed. */
static void reorder(struct line *line)
{
    g_clear_pointer(&line->in_backlog, g_sequence_remove);
    if (!g_sequence_is_empty(line->waiters))
        line->in_backlog =
            g_sequence_insert_sorted(line->backlog->lines, line, compare_lines, NULL);
}

void queue_take_out(struct queue_entry *waiter)
{
    if (!waiter->in_line)
        return;
    bool was_first = g_sequence_iter_is_begin(waiter->in_line);
    g_clear_pointer(&waiter->in_line, g_sequence_remove);
    g_clear_pointer(&waiter->in_deadlines, g_sequence_remove);
    if (was_first)
        reorder(waiter->line);
}

void queue_put_back(struct queue *queue, struct queue_entry *waiter)
{
    if (waiter->in_line)
        return;
    queue->fleet->version++;
    waiter->in_line =
        g_sequence_insert_sorted(waiter->line->waiters, waiter, compare_waiters, NULL);
    if (waiter->until_ms)
        waiter->in_deadlines =
            g_sequence_insert_sorted(queue->deadlines, waiter, compare_deadlines, NULL);
    if (g_sequence_iter_is_begin(waiter->in_line))
        reorder(waiter->line);
}

static void add_kept(struct backlog *backlog, int times)
{
    const struct demand *demand = backlog->kept_demand;
    amounts_add(&backlog->kept_host->kept, &demand->size, times);
    if (demand->is_early)
        return; /* any move may use its room, or it could not itself */
    amounts_add(demand->is_move ? &backlog->kept_host->kept_for_moves : &backlog->project->kept,
                &demand->size, times);
}

void backlog_hold(struct backlog *backlog)
{
    backlog->kept_demand = demand_ref(backlog->keeper->line->demand);
    add_kept(backlog, 1);
}

void backlog_release(struct backlog *backlog)
{
    if (backlog->kept_demand)
        add_kept(backlog, -1);
    g_clear_pointer(&backlog->kept_demand, demand_unref);
}

void backlog_set_keeper(struct backlog *backlog, struct queue_entry *keeper)
{
    if (backlog->keeper == keeper)
        return;
    backlog->keeper = keeper;
    backlog->overtaken = 0;
    backlog->overdue_at = 0;
    backlog->has_proposed = false;
}

static struct line *find_line(struct queue *queue, const char *name, const char *key,
                              struct demand *(*parse)(const char *key))
{
    struct project *project = fleet_project(queue->fleet, name);
    struct backlog *backlog = g_hash_table_lookup(queue->backlogs, project);
    if (!backlog) {
        backlog = g_new(struct backlog, 1);
        *backlog = (struct backlog){ project, g_hash_table_new(g_str_hash, g_str_equal),
                                     g_sequence_new(NULL) };
        g_hash_table_insert(queue->backlogs, project, backlog);
    }
    struct line *line = g_hash_table_lookup(backlog->lines_by_key, key);
    if (!line) {
        line = g_new(struct line, 1);
        *line = (struct line){ backlog, g_strdup(key), parse(key), g_sequence_new(NULL) };
        g_hash_table_insert(backlog->lines_by_key, line->key, line);
        backlog->key_bytes += strlen(key);
    }
    return line;
}

static void free_line(struct line *line)
{
    g_hash_table_remove(line->backlog->lines_by_key, line->key);
    line->backlog->key_bytes -= strlen(line->key);
    g_sequence_free(line->waiters);
    demand_unref(line->demand);
    g_free(line->key);
    g_free(line);
}

static void free_backlog(struct queue *queue, struct backlog *backlog)
{
    if (backlog->kept_host) {
        backlog_release(backlog);
        fleet_note_gain(queue->fleet, backlog->kept_host);
        host_unref(backlog->kept_host);
    }
    g_hash_table_remove(queue->backlogs, backlog->project);
    g_hash_table_unref(backlog->lines_by_key);
    g_sequence_free(backlog->lines);
    g_free(backlog);
}

static GQueue *arrivals_of(struct queue *queue, const struct queue_entry *waiter)
{
    return waiter->owner_id ? &queue->replacements : &queue->queued;
}

struct queue_entry *queue_find(const struct queue *queue, const char *id)
{
    return g_hash_table_lookup(queue->waiters, id);
}

void queue_add(struct queue *queue, const struct queue_entry *like, const char *project,
               const char *key, struct demand *(*parse)(const char *key))
{
    struct queue_entry *waiter = queue_find(queue, like->id);
    if (waiter && waiter->generation == like->generation) {
        waiter->is_listed = true;
        return;
    }
    queue_remove(queue, waiter);

    waiter = g_new(struct queue_entry, 1);
    *waiter = (struct queue_entry){ g_strdup(like->id),
                                    like->generation,
                                    like->priority,
                                    like->since_ms,
                                    like->until_ms,
                                    g_strdup(like->owner_id),
                                    find_line(queue, project, key, parse),
                                    .in_arrivals.data = waiter,
                                    .is_listed = true };
    if (waiter->owner_id) /* a replacement's generation says nothing of when it began to wait */
        waiter->priority = -++queue->replacements_seen;
    waiter->line->members++;
    waiter->line->backlog->members++;
    g_hash_table_insert(queue->waiters, waiter->id, waiter);
    g_queue_push_tail_link(arrivals_of(queue, waiter), &waiter->in_arrivals);
    queue_put_back(queue, waiter);
}

void queue_remove(struct queue *queue, struct queue_entry *waiter)
{
    if (!waiter)
        return;
    struct backlog *backlog = waiter->line->backlog;
    queue->fleet->version++;
    queue_take_out(waiter);
    if (backlog->keeper == waiter)
        backlog_set_keeper(backlog, NULL);
    if (--waiter->line->members == 0)
        free_line(waiter->line);
    if (--backlog->members == 0)
        free_backlog(queue, backlog);
    g_hash_table_remove(queue->waiters, waiter->id);
    g_queue_unlink(arrivals_of(queue, waiter), &waiter->in_arrivals);
    if (!queue->replacements.length)
        queue->replacements_seen = 0;
    g_free(waiter->id);
    g_free(waiter->owner_id);
    g_free(waiter);
}

void queue_unlist(GQueue *arrivals)
{
    for (GList *link = arrivals->head; link; link = link->next)
        ((struct queue_entry *)link->data)->is_listed = false;
}

void queue_drop_unlisted(struct queue *queue, GQueue *arrivals)
{
    for (GList *link = arrivals->head, *next; link; link = next) {
        next = link->next;
        if (!((struct queue_entry *)link->data)->is_listed)
            queue_remove(queue, link->data);
    }
}

bool queue_has_expired(const struct queue *queue, const struct queue_entry *waiter)
{
    return waiter->until_ms && waiter->until_ms <= queue->fleet->read_at_ms;
}

struct queue_entry *queue_first_expired(const struct queue *queue)
{
    if (g_sequence_is_empty(queue->deadlines))
        return NULL;
    struct queue_entry *first = g_sequence_get(g_sequence_get_begin_iter(queue->deadlines));
    return queue_has_expired(queue, first) ? first : NULL;
}

size_t queue_count_replacements(const struct queue *queue)
{
    size_t count = 0;
    for (const GList *link = queue->replacements.head; link; link = link->next)
        count += !((const struct queue_entry *)link->data)->line->demand->is_early;
    return count;
}

size_t queue_place(const struct queue_entry *waiter)
{
    size_t ahead = 0;
    for (GSequenceIter *at = g_sequence_get_begin_iter(waiter->line->backlog->lines);
         !g_sequence_iter_is_end(at); at = g_sequence_iter_next(at)) {
        const struct line *line = g_sequence_get(at);
        if (compare_waiters(line_first(line), waiter, NULL) >= 0)
            break;
        ahead += (size_t)g_sequence_iter_get_position(
            line == waiter->line && waiter->in_line
                ? waiter->in_line
                : g_sequence_search(line->waiters, (void *)waiter, compare_waiters, NULL));
    }
    return ahead + 1;
}

struct excess queue_excess(const struct queue *queue, const struct project *project)
{
    const struct backlog *backlog = g_hash_table_lookup(queue->backlogs, project);
    int64_t limit = queue->queued.length < CROWDED ? QUEUED_MAX : QUEUED_MAX_IF_CROWDED;
    if (project->queued_limit != NO_LIMIT)
        limit = MIN(limit, project->queued_limit);
    if (project->queued >= limit)
        return (struct excess){ "queued", limit, project->queued, 1, 1 };
    if (backlog && backlog->key_bytes >= KEY_BYTES_MAX)
        return (struct excess){ "queued_bytes", KEY_BYTES_MAX, (int64_t)backlog->key_bytes, 1, 1 };
    return (struct excess){ 0 };
}

struct queue *queue_new(struct fleet *fleet)
{
    struct queue *queue = g_new(struct queue, 1);
    *queue = (struct queue){ fleet, g_hash_table_new(g_str_hash, g_str_equal),
                             g_hash_table_new(NULL, NULL), g_sequence_new(NULL) };
    return queue;
}

void queue_free(struct queue *queue)
{
    queue_unlist(&queue->queued);
    queue_drop_unlisted(queue, &queue->queued);
    queue_unlist(&queue->replacements);
    queue_drop_unlisted(queue, &queue->replacements);
    g_queue_clear_full(&queue->unread, g_free);
    g_hash_table_unref(queue->waiters);
    g_hash_table_unref(queue->backlogs);
    g_sequence_free(queue->deadlines);
    g_free(queue);
}
