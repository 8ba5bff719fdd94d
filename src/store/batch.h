/* A batch of items, written out as the parameters of its statements:
 *
 *     $1  the items, a JSON array
 *     $2  their keys, a text[]
 *     $3  their agent_id fields, likewise
 *     $4  their id fields, likewise
 *
 * A statement that needs only names takes the arrays, which PostgreSQL reads many times faster. */
#pragma once

#include <glib.h>
#include <jansson.h>

enum { BATCH_PARAMETERS = 4 };

/* All zero while there is no batch. */
struct batch_text {
    GString *parameters[BATCH_PARAMETERS];
};

void batch_text_add(struct batch_text *text, const json_t *item);

/* After the last item. */
void batch_text_close(struct batch_text *text);

void batch_text_clear(struct batch_text *text);
