/* Which hosts have each thing that a demand can name: a region, a label, a template or a feature.
 * Each such thing is a tag.
 *
 * A tag that few hosts have, such as a label with a host's own name, is served by the list of them.
 * A common one is given a mark when a demand first names it: one bit of a word that every host has
 * in the tree. Tags that nobody asks for, or that all hosts have, get none, and so do not split the
 * fleet into more kinds.
 */
#pragma once

#include "core/host.h"

enum tag_kind {
    TAG_REGION = 'r',
    TAG_LABEL = 'l',
    TAG_PLACE = 'p', /* the host has a place under this spread */
    TAG_TEMPLATE = 't',
    TAG_WITHHELD = 'w', /* a template */
    TAG_FEATURE = 'f',
};

struct tag {
    GHashTable *hosts; /* a set, never empty */
    uint64_t mark;     /* 0 for none */
    char name[];
};

enum { TAG_MARKS = 56 }; /* the low bits of the word */

struct tags {
    GHashTable *by_name;
    struct tag *marked[TAG_MARKS];
    GString *name;                     /* scratch */
    void (*remark)(struct host *host); /* told of each host whose marks have changed */
};

void tags_init(struct tags *tags, void (*remark)(struct host *host));
void tags_clear(struct tags *tags);

/* Lists the host under each tag of its traits. Returns those, ending with NULL, for tags_remove to
 * free. That takes NULL too. */
struct tag **tags_add(struct tags *tags, struct host *host);
void tags_remove(struct tags *tags, struct host *host, struct tag **own);

/* The tag, marked if it is common and there is a mark for it; NULL if no host has it. It may take
 * its mark from a much rarer tag. A label may be given whole, or as a name and a value. */
struct tag *tags_ask(struct tags *tags, enum tag_kind kind, const char *name, const char *value,
                     unsigned fleet_size);
