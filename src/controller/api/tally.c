#include "controller/api/tally.h"

unsigned tally_of(const struct tally *tally, const char *project)
{
    if (!project)
        return tally->of_others;
    return tally->by_project ? GPOINTER_TO_UINT(g_hash_table_lookup(tally->by_project, project))
                             : 0;
}

static void change(struct tally *tally, const char *project, int by)
{
    unsigned count = tally_of(tally, project) + by;
    if (!project) {
        tally->of_others = count;
        return;
    }
    tally->of_projects += by;
    if (!tally->by_project)
        tally->by_project = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (count)
        g_hash_table_insert(tally->by_project, g_strdup(project), GUINT_TO_POINTER(count));
    else
        g_hash_table_remove(tally->by_project, project);
}

void tally_add(struct tally *tally, const char *project)
{
    change(tally, project, 1);
}

bool tally_take(struct tally *tally, const char *project, struct tally_limits limits)
{
    unsigned count = tally_of(tally, project);
    bool has_place = project
                         ? count < limits.each_project && tally->of_projects < limits.all_projects
                         : count < limits.others;
    if (has_place)
        tally_add(tally, project);
    return has_place;
}

void tally_give_back(struct tally *tally, const char *project)
{
    change(tally, project, -1);
}

void tally_clear(struct tally *tally)
{
    g_clear_pointer(&tally->by_project, g_hash_table_unref);
}
