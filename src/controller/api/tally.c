#include "controller/api/tally.h"

static unsigned *count_of(struct tally *tally, const char *project)
{
    if (!tally->by_project)
        tally->by_project = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!g_hash_table_contains(tally->by_project, project))
        g_hash_table_insert(tally->by_project, g_strdup(project), g_new0(unsigned, 1));
    return g_hash_table_lookup(tally->by_project, project);
}

bool tally_take(struct tally *tally, const char *project, struct tally_limits limits)
{
    unsigned *count = project ? count_of(tally, project) : &tally->of_others;
    if (project ? *count >= limits.each_project || tally->of_projects >= limits.all_projects
                : *count >= limits.others)
        return false;
    ++*count;
    tally->of_projects += project != NULL;
    return true;
}

void tally_give_back(struct tally *tally, const char *project)
{
    --*(project ? count_of(tally, project) : &tally->of_others);
    tally->of_projects -= project != NULL;
}

void tally_clear(struct tally *tally)
{
    g_clear_pointer(&tally->by_project, g_hash_table_unref);
}
