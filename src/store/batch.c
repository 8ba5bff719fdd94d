#include "store/batch.h"

#include <string.h>

static const char *const listed_fields[BATCH_PARAMETERS] = { NULL, "key", "agent_id", "id" };

static int append_json(const char *text, size_t size, void *string)
{
    g_string_append_len(string, text, (gssize)size);
    return 0;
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

void batch_text_add(struct batch_text *text, const json_t *item)
{
    for (int i = 0; i < BATCH_PARAMETERS; i++) {
        if (text->parameters[i])
            g_string_append_c(text->parameters[i], ',');
        else
            text->parameters[i] = g_string_new(i == 0 ? "[" : "{");
    }
    json_dump_callback(item, append_json, text->parameters[0],
                       JSON_COMPACT | JSON_REAL_PRECISION(15));
    for (int i = 1; i < BATCH_PARAMETERS; i++)
        append_element(text->parameters[i],
                       json_string_value(json_object_get(item, listed_fields[i])));
}

void batch_text_close(struct batch_text *text)
{
    for (int i = 0; i < BATCH_PARAMETERS; i++)
        g_string_append_c(text->parameters[i], i == 0 ? ']' : '}');
}

void batch_text_clear(struct batch_text *text)
{
    for (int i = 0; i < BATCH_PARAMETERS && text->parameters[i]; i++)
        g_string_free(text->parameters[i], TRUE);
    *text = (struct batch_text){ 0 };
}
