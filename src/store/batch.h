/* Items, written out as the parameters of a batch's statements:
 *
 *     $1  the items, a JSON array
 *     $2  their keys, a text[]
 *     $3  their agent_id fields, likewise
 *     $4  their id fields, likewise
 *     $5  their project fields, likewise
 *
 * A statement that needs only names takes the arrays, which PostgreSQL reads many times faster. */
#pragma once

#include <glib.h>
#include <jansson.h>

enum batch_parameter {
    BATCH_ITEMS,
    BATCH_KEYS,
    BATCH_HOSTS,
    BATCH_IDS,
    BATCH_PROJECTS,
    BATCH_PARAMETERS
};

/* One item's share of each parameter; NULL for a field that it lacks. It is written when the item
 * arrives, so that a waiting item is one block of memory and not a tree of fifty. */
struct item_text {
    char *parts[BATCH_PARAMETERS];
    size_t bytes;
};

struct item_text item_text_write(const json_t *fields);
void item_text_clear(struct item_text *text);

/* All zero while there is no batch. */
struct batch_text {
    GString *parameters[BATCH_PARAMETERS];
};

void batch_text_add(struct batch_text *batch, const struct item_text *item);

/* After the last item. */
void batch_text_close(struct batch_text *batch);

void batch_text_clear(struct batch_text *batch);
