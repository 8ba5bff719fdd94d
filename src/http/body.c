#include "http/body.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "http/limits.h"

#define BOM "\xEF\xBB\xBF"
#define NUL_CAUSE "a NUL character is not allowed"

enum { MAX_QUOTED_KEY_BYTES = 128 };

/* An object or array that is open. */
struct level {
    bool is_object;
    const char *key; /* of the member being read; NULL before it */
    size_t key_size;
    size_t index; /* of the element being read */
};

/* How far a walk over JSON text has come. It follows brackets and strings, and checks no syntax. */
struct outline {
    struct level levels[HTTP_MAX_JSON_DEPTH];
    size_t depth;
    size_t values;
};

enum excess { EXCESS_NONE, EXCESS_DEPTH, EXCESS_VALUES };

/* Where jansson's own words would speak of its internals. */
static const char *const causes[] = {
    [json_error_invalid_utf8] = "the text is not UTF-8",
    [json_error_null_character] = NUL_CAUSE,
    [json_error_null_byte_in_key] = NUL_CAUSE,
    [json_error_duplicate_key] = "duplicate key",
    [json_error_numeric_overflow] = "the number is too large",
};

/* The offset of the quote that ends the string whose contents start at `at`; size if none does. */
static size_t string_end(const char *text, size_t size, size_t at)
{
    while (at < size && text[at] != '"')
        at += text[at] == '\\' ? 2 : 1;
    return MIN(at, size);
}

static enum excess walk(const char *text, size_t size, struct outline *outline)
{
    outline->depth = outline->values = 0;
    for (size_t at = 0; at < size; at++) {
        struct level *level = outline->depth ? &outline->levels[outline->depth - 1] : NULL;

        if (text[at] == '"') {
            size_t start = at + 1;

            at = string_end(text, size, start);
            if (level && !level->key && at < size) {
                level->key = text + start;
                level->key_size = at - start;
            }
        } else if (text[at] == '{' || text[at] == '[') {
            if (outline->depth == HTTP_MAX_JSON_DEPTH)
                return EXCESS_DEPTH;
            outline->levels[outline->depth++] = (struct level){ .is_object = text[at] == '{' };
            outline->values++;
        } else if (level && (text[at] == '}' || text[at] == ']')) {
            outline->depth--;
        } else if (level && text[at] == ',') {
            level->key = NULL;
            level->index++;
            outline->values++;
        }
        if (outline->values > HTTP_MAX_JSON_VALUES)
            return EXCESS_VALUES;
    }
    return EXCESS_NONE;
}

/* Where the walk stopped, to the given depth, as in "sandboxes[2].cpu". */
static char *field_name(const struct outline *outline, size_t depth)
{
    GString *name = g_string_new(NULL);

    for (const struct level *level = outline->levels; level < outline->levels + depth; level++) {
        if (!level->is_object)
            g_string_append_printf(name, "[%zu]", level->index);
        else if (level->key)
            g_string_append_printf(name, "%s%.*s", name->len ? "." : "",
                                   (int)MIN(level->key_size, MAX_QUOTED_KEY_BYTES), level->key);
    }
    return g_string_free(name, FALSE);
}

static char *blame(const char *text, size_t position, const char *cause)
{
    struct outline outline;
    /* jansson's position is past the token at fault, which must not lead out of the field. */
    bool after_punctuation = position > 0 && strchr("{}[],", text[position - 1]);

    walk(text, position - after_punctuation, &outline);
    g_autofree char *field = field_name(&outline, outline.depth);
    if (*field == '\0')
        return g_strdup_printf("invalid JSON at byte %zu: %s", position, cause);
    return g_strdup_printf("invalid JSON at byte %zu, in \"%s\": %s", position, field, cause);
}

/* What must be refused before jansson spends stack and memory on it. NULL if nothing. */
static char *screen(const char *text, size_t size)
{
    const char *nul = memchr(text, '\0', size);
    struct outline outline;
    enum excess excess = walk(text, size, &outline);

    if (excess == EXCESS_VALUES)
        return g_strdup_printf("the JSON has too many values; the limit is %d",
                               HTTP_MAX_JSON_VALUES);
    if (excess == EXCESS_DEPTH) {
        g_autofree char *field = field_name(&outline, 1);

        return g_strdup_printf("the JSON is nested too deeply in \"%s\"; the limit is %d levels",
                               field, HTTP_MAX_JSON_DEPTH);
    }
    return nul ? blame(text, (size_t)(nul - text), NUL_CAUSE ", and the text must be UTF-8") : NULL;
}

static char *explain(const char *text, size_t size, const json_error_t *error)
{
    size_t code = json_error_code(error);
    const char *cause = code < G_N_ELEMENTS(causes) && causes[code] ? causes[code] : error->text;

    return blame(text, MIN((size_t)error->position, size), cause);
}

static bool is_blank(const char *text, size_t size)
{
    while (size > 0 && g_ascii_isspace(text[size - 1]))
        size--;
    return size == 0;
}

json_t *body_parse(const char *text, size_t size, char **problem)
{
    json_error_t error;

    if (size >= strlen(BOM) && memcmp(text, BOM, strlen(BOM)) == 0) {
        text += strlen(BOM);
        size -= strlen(BOM);
    }
    if (is_blank(text, size))
        return json_object();
    *problem = screen(text, size);
    if (*problem)
        return NULL;

    json_t *body = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (json_is_object(body))
        return body;
    *problem = body ? g_strdup("the body must be a JSON object, such as {\"name\": \"value\"}")
                    : explain(text, size, &error);
    json_decref(body);
    return NULL;
}
