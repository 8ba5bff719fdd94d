#include "core/totals.h"

struct totals totals_new(void)
{
    GHashTable *custom = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return (struct totals){ .custom = custom };
}

void totals_clear(struct totals *totals)
{
    g_hash_table_unref(totals->custom);
}

int64_t totals_custom(const struct totals *totals, const char *name)
{
    const int64_t *milli = g_hash_table_lookup(totals->custom, name);
    return milli ? *milli : 0;
}

void totals_add(struct totals *totals, const struct amounts *amounts, int times)
{
    totals->millicpu += times * amounts->millicpu;
    totals->memory_mb += times * amounts->memory_mb;
    totals->disk_mb += times * amounts->disk_mb;
    for (size_t i = 0; i < amounts->custom_count; i++) {
        const char *name = amounts->custom[i].name;
        int64_t milli = totals_custom(totals, name) + times * amounts->custom[i].milli;
        if (milli)
            g_hash_table_insert(totals->custom, g_strdup(name), g_memdup2(&milli, sizeof milli));
        else
            g_hash_table_remove(totals->custom, name);
    }
}
