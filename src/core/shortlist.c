#include "core/shortlist.h"

#include <string.h>

static void clear_entry(void *entry)
{
    host_unref(((struct shortlisted *)entry)->host);
}

static int compare(const void *left, const void *right, void *list)
{
    const struct shortlisted *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->tie != b->tie)
        return a->tie < b->tie ? -1 : 1;
    if (((const struct shortlist *)list)->by_id)
        return strcmp(a->host->id, b->host->id);
    return (a->order > b->order) - (a->order < b->order);
}

struct shortlist shortlist_new(size_t limit, bool by_id)
{
    GArray *entries = g_array_new(false, false, sizeof(struct shortlisted));
    g_array_set_clear_func(entries, clear_entry);
    return (struct shortlist){ entries, limit, .by_id = by_id };
}

void shortlist_offer(struct shortlist *list, struct host *host, double rank, double tie)
{
    struct shortlisted entry = { host, rank, tie, list->offered++ };
    if (list->is_cut &&
        compare(&entry, &g_array_index(list->entries, struct shortlisted, list->limit - 1), list) >
            0)
        return;
    host_ref(host);
    g_array_append_val(list->entries, entry);
    if (list->entries->len >= 2 * list->limit)
        shortlist_finish(list);
}

void shortlist_finish(struct shortlist *list)
{
    g_array_sort_with_data(list->entries, compare, list);
    list->is_cut = list->entries->len >= list->limit;
    if (list->is_cut)
        g_array_set_size(list->entries, (unsigned)list->limit);
}

void shortlist_clear(struct shortlist *list)
{
    g_array_unref(list->entries);
}
