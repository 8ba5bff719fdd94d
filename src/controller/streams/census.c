#include "controller/streams/census.h"

struct project_streams {
    char *name;
    unsigned count;
};

struct stream_census *census_new(struct event_base *base)
{
    struct stream_census *census = g_new(struct stream_census, 1);
    *census = (struct stream_census){
        base,
        g_hash_table_new(g_str_hash, g_str_equal),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    return census;
}

void census_free(struct stream_census *census)
{
    g_hash_table_unref(census->by_id);
    g_hash_table_unref(census->by_project);
    g_free(census);
}

const char *census_add(struct stream_census *census, const char *id, const char *project,
                       void *stream)
{
    struct project_streams *its = g_hash_table_lookup(census->by_project, project);
    if (!its) {
        its = g_new0(struct project_streams, 1);
        its->name = g_strdup(project);
        g_hash_table_insert(census->by_project, its->name, its);
    }
    its->count++;
    g_hash_table_insert(census->by_id, (char *)id, stream);
    return its->name;
}

void census_remove(struct stream_census *census, const char *id, const char *project)
{
    struct project_streams *its = g_hash_table_lookup(census->by_project, project);
    g_hash_table_remove(census->by_id, id);
    if (--its->count == 0)
        g_hash_table_remove(census->by_project, project);
}

unsigned census_count(const struct stream_census *census)
{
    return g_hash_table_size(census->by_id);
}

unsigned census_count_of(const struct stream_census *census, const char *project)
{
    const struct project_streams *its = g_hash_table_lookup(census->by_project, project);
    return its ? its->count : 0;
}
