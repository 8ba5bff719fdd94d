#include "core/index/tags.h"

#include <string.h>

/* A tag is rare if it is on at most so many hosts, or on at most one in so many. */
enum { RARE_HOSTS = 32, RARE_ONE_IN = 512 };

static void tag_free(void *tag)
{
    g_hash_table_unref(((struct tag *)tag)->hosts);
    g_free(tag);
}

void tags_init(struct tags *tags, void (*remark)(struct host *host))
{
    *tags = (struct tags){ g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tag_free),
                           .name = g_string_new(NULL), .remark = remark };
}

void tags_clear(struct tags *tags)
{
    g_hash_table_unref(tags->by_name);
    g_string_free(tags->name, TRUE);
}

static void spell(struct tags *tags, enum tag_kind kind, const char *name, size_t length)
{
    g_string_append_c(g_string_truncate(tags->name, 0), (char)kind);
    g_string_append_len(tags->name, name, (gssize)length);
}

/* Under the part of the name that comes before any of the characters in `ends`. */
static void list_under(struct tags *tags, struct host *host, GPtrArray *own, enum tag_kind kind,
                       const char *name, const char *ends)
{
    spell(tags, kind, name, strcspn(name, ends));
    struct tag *tag = g_hash_table_lookup(tags->by_name, tags->name->str);
    if (!tag) {
        tag = g_malloc0(sizeof *tag + tags->name->len + 1);
        tag->hosts = g_hash_table_new(NULL, NULL);
        memcpy(tag->name, tags->name->str, tags->name->len + 1);
        g_hash_table_insert(tags->by_name, tag->name, tag);
    }
    if (g_hash_table_add(tag->hosts, host))
        g_ptr_array_add(own, tag);
}

struct tag **tags_add(struct tags *tags, struct host *host)
{
    const struct traits *traits = host->traits;
    GPtrArray *own = g_ptr_array_new();
    if (traits->region)
        list_under(tags, host, own, TAG_REGION, traits->region, "");
    if (site_place(&host->site, SPREAD_BY_REGION))
        list_under(tags, host, own, TAG_PLACE, SPREAD_BY_REGION, "");
    for (char **label = traits->labels; label && *label; label++) {
        list_under(tags, host, own, TAG_LABEL, *label, "");
        if (!g_str_has_prefix(*label, SPREAD_BY_REGION "="))
            list_under(tags, host, own, TAG_PLACE, *label, "=");
    }
    for (char **name = traits->artifacts; name && *name; name++)
        list_under(tags, host, own, TAG_TEMPLATE, *name, "");
    for (char **fault = traits->template_faults; fault && *fault; fault++)
        list_under(tags, host, own, TAG_WITHHELD, *fault, "=");
    for (char **name = traits->features; name && *name; name++)
        list_under(tags, host, own, TAG_FEATURE, *name, "");
    g_ptr_array_add(own, NULL);
    return (struct tag **)g_ptr_array_free(own, FALSE);
}

void tags_remove(struct tags *tags, struct host *host, struct tag **own)
{
    for (struct tag **each = own; each && *each; each++) {
        struct tag *tag = *each;
        g_hash_table_remove(tag->hosts, host);
        if (g_hash_table_size(tag->hosts))
            continue;
        if (tag->mark)
            tags->marked[__builtin_ctzll(tag->mark)] = NULL;
        g_hash_table_remove(tags->by_name, tag->name);
    }
    g_free(own);
}

static unsigned count_hosts(const struct tag *tag)
{
    return tag ? g_hash_table_size(tag->hosts) : 0;
}

static void set_mark(const struct tags *tags, struct tag *tag, uint64_t mark)
{
    GHashTableIter hosts;
    void *host;
    tag->mark = mark;
    g_hash_table_iter_init(&hosts, tag->hosts);
    while (g_hash_table_iter_next(&hosts, &host, NULL))
        tags->remark(host);
}

/* Only a tag with twice the hosts takes another's mark, so no two take it in turns. */
static void try_marking(struct tags *tags, struct tag *tag)
{
    int rarest = TAG_MARKS - 1;
    for (int bit = rarest; bit >= 0; bit--)
        if (count_hosts(tags->marked[bit]) < count_hosts(tags->marked[rarest]))
            rarest = bit;
    if (count_hosts(tag) < 2 * count_hosts(tags->marked[rarest]))
        return;
    if (tags->marked[rarest])
        set_mark(tags, tags->marked[rarest], 0);
    tags->marked[rarest] = tag;
    set_mark(tags, tag, (uint64_t)1 << rarest);
}

struct tag *tags_ask(struct tags *tags, enum tag_kind kind, const char *name, const char *value,
                     unsigned fleet_size)
{
    spell(tags, kind, name, strlen(name));
    if (value)
        g_string_append(g_string_append_c(tags->name, '='), value);
    struct tag *tag = g_hash_table_lookup(tags->by_name, tags->name->str);
    unsigned hosts = count_hosts(tag);
    if (hosts > MAX(RARE_HOSTS, fleet_size / RARE_ONE_IN) && hosts < fleet_size && !tag->mark)
        try_marking(tags, tag);
    return tag;
}
