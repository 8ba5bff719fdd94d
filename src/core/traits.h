/* What a host says of itself that seldom changes. Most hosts of a large fleet say the same, and
 * then share one copy. */
#pragma once

#include <glib.h>

struct traits {
    char *source; /* the text that they were parsed from */
    char *region;
    char **labels; /* each "key=value"; NULL for none */
    char **artifacts;
    char **features;        /* NULL for none */
    char *cannot_start;     /* why it can start nothing at present; NULL if it can */
    char **template_faults; /* each "name=what is wrong"; NULL for none */
    GHashTable *shared_in;
};

/* Empty, and the caller's alone until it shares them. */
struct traits *traits_new(void);
struct traits *traits_ref(struct traits *traits);
void traits_unref(struct traits *traits);

/* Takes the reference, and gives one to the table's traits of that source, which must not be
 * changed. The table is keyed by strings, and lists traits for as long as they are in use. */
struct traits *traits_share(struct traits *traits, GHashTable *table);
