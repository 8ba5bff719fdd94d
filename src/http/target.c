#include "http/target.h"

#include <glib.h>
#include <string.h>

#define ENCODING_RULE "must be percent-encoded UTF-8 without NUL (write a percent sign as %%25)"

/* NULL for a broken escape, a NUL or invalid UTF-8. */
static char *decode(const char *text, size_t length)
{
    char *decoded = g_uri_unescape_segment(text, text + length, NULL);

    if (decoded && !g_utf8_validate(decoded, -1, NULL))
        g_clear_pointer(&decoded, g_free);
    return decoded;
}

static char *parse_path(const char *text, const char *end, struct target *target)
{
    size_t most_segments = 1;

    for (const char *at = text; at < end; at++)
        most_segments += *at == '/';
    target->path = g_new0(char *, most_segments + 1);

    /* A base URL that ends in a slash doubles the first one. */
    text += strspn(text, "/");
    for (char **segment = target->path; text < end; segment++) {
        size_t length = strcspn(text, "/?");

        *segment = decode(text, length);
        if (!*segment)
            return g_strdup_printf("the path " ENCODING_RULE);
        text += length + 1;
    }
    return NULL;
}

static char *parse_parameter(const char *text, json_t *query)
{
    size_t name_length = strcspn(text, "=");
    const char *encoded = text[name_length] ? text + name_length + 1 : "";
    g_autofree char *name = decode(text, name_length);
    g_autofree char *value = decode(encoded, strlen(encoded));

    if (!name)
        return g_strdup_printf("the name of a query parameter " ENCODING_RULE);
    if (!value)
        return g_strdup_printf("query parameter \"%s\" " ENCODING_RULE, name);
    if (json_object_get(query, name))
        return g_strdup_printf("query parameter \"%s\" is given twice", name);
    json_object_set_new(query, name, json_string(value));
    return NULL;
}

static char *parse_query(const char *text, json_t *query)
{
    g_autofree char *copy = g_strdelimit(g_strdup(text), "+", ' ');
    char *rest = copy;
    char *problem = NULL;

    while (rest && !problem) {
        const char *parameter = strsep(&rest, "&");

        if (*parameter)
            problem = parse_parameter(parameter, query);
    }
    return problem;
}

/* A request made for a proxy names the whole URL. */
static const char *skip_origin(const char *text)
{
    const char *authority = *text == '/' ? NULL : strstr(text, "://");

    if (!authority)
        return text;
    authority += strlen("://");
    return authority + strcspn(authority, "/?");
}

char *target_parse(const char *text, struct target *target)
{
    const char *path = skip_origin(text);
    const char *end = path + strcspn(path, "?");
    char *problem = parse_path(path, end, target);

    target->query = json_object();
    if (problem || *end == '\0')
        return problem;
    return parse_query(end + 1, target->query);
}

void target_clear(struct target *target)
{
    g_strfreev(target->path);
    json_decref(target->query);
}
