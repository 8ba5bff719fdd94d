#include "controller/streams/census.h"

struct stream_census *census_new(struct event_base *base)
{
    struct stream_census *census = g_new(struct stream_census, 1);
    *census = (struct stream_census){ base, g_hash_table_new(g_str_hash, g_str_equal) };
    return census;
}

void census_free(struct stream_census *census)
{
    g_hash_table_unref(census->by_id);
    tally_clear(&census->tally);
    g_free(census);
}

void census_add(struct stream_census *census, const char *id, const char *project, void *stream)
{
    g_hash_table_insert(census->by_id, (char *)id, stream);
    tally_add(&census->tally, project);
}

void census_remove(struct stream_census *census, const char *id, const char *project)
{
    g_hash_table_remove(census->by_id, id);
    tally_give_back(&census->tally, project);
}

unsigned census_count(const struct stream_census *census)
{
    return g_hash_table_size(census->by_id);
}
