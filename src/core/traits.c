#include "core/traits.h"

struct traits *traits_new(void)
{
    return g_rc_box_new0(struct traits);
}

struct traits *traits_ref(struct traits *traits)
{
    return g_rc_box_acquire(traits);
}

static void clear(void *box)
{
    struct traits *traits = box;
    if (traits->shared_in) {
        g_hash_table_remove(traits->shared_in, traits->source);
        g_hash_table_unref(traits->shared_in);
    }
    g_free(traits->source);
    g_free(traits->region);
    g_free(traits->cannot_start);
    g_strfreev(traits->template_faults);
    g_strfreev(traits->labels);
    g_strfreev(traits->artifacts);
    g_strfreev(traits->features);
}

void traits_unref(struct traits *traits)
{
    g_rc_box_release_full(traits, clear);
}

struct traits *traits_share(struct traits *traits, GHashTable *table)
{
    struct traits *known = g_hash_table_lookup(table, traits->source);
    if (known) {
        traits_unref(traits);
        return traits_ref(known);
    }
    traits->shared_in = g_hash_table_ref(table);
    g_hash_table_insert(table, traits->source, traits);
    return traits;
}
