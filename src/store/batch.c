#include "store/batch.h"

#include <string.h>

#include "base/json.h"

static const char *const listed_fields[BATCH_PARAMETERS] = {
    [BATCH_KEYS] = "key",
    [BATCH_HOSTS] = "agent_id",
    [BATCH_IDS] = "id",
    [BATCH_PROJECTS] = "project",
};

struct item_text item_text_write(const json_t *fields)
{
    char *json = json_dumps(fields, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (!json)
        g_error("out of memory for an item");
    size_t json_bytes = strlen(json), bytes = json_bytes + 1;
    const char *names[BATCH_PARAMETERS];
    for (int i = BATCH_KEYS; i < BATCH_PARAMETERS; i++) {
        names[i] = field_text(fields, listed_fields[i]);
        bytes += names[i] ? strlen(names[i]) + 1 : 0;
    }

    struct item_text text = { { g_realloc(json, bytes) }, bytes };
    char *end = text.parts[BATCH_ITEMS] + json_bytes;
    for (int i = BATCH_KEYS; i < BATCH_PARAMETERS; i++) {
        if (names[i]) {
            text.parts[i] = end + 1;
            end = g_stpcpy(text.parts[i], names[i]);
        }
    }
    return text;
}

void item_text_clear(struct item_text *text)
{
    g_free(text->parts[BATCH_ITEMS]);
}

static void append_element(GString *array, const char *value)
{
    if (!value) {
        g_string_append(array, "NULL");
        return;
    }
    g_string_append_c(array, '"');
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            g_string_append_c(array, '\\');
        g_string_append_c(array, *value);
    }
    g_string_append_c(array, '"');
}

void batch_text_add(struct batch_text *batch, const struct item_text *item)
{
    for (int i = 0; i < BATCH_PARAMETERS; i++) {
        if (batch->parameters[i])
            g_string_append_c(batch->parameters[i], ',');
        else
            batch->parameters[i] = g_string_new(i == BATCH_ITEMS ? "[" : "{");
    }
    g_string_append(batch->parameters[BATCH_ITEMS], item->parts[BATCH_ITEMS]);
    for (int i = BATCH_KEYS; i < BATCH_PARAMETERS; i++)
        append_element(batch->parameters[i], item->parts[i]);
}

void batch_text_close(struct batch_text *batch)
{
    for (int i = 0; i < BATCH_PARAMETERS; i++)
        g_string_append_c(batch->parameters[i], i == BATCH_ITEMS ? ']' : '}');
}

void batch_text_clear(struct batch_text *batch)
{
    for (int i = 0; i < BATCH_PARAMETERS && batch->parameters[i]; i++)
        g_string_free(batch->parameters[i], TRUE);
    *batch = (struct batch_text){ 0 };
}
