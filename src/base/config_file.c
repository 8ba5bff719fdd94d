#include "base/config_file.h"

#include <errno.h>
#include <glib.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#define BOM "\uFEFF"

struct reading {
    config_entry_fn *take;
    void *context;
    int line;
    char *reason;
};

/* Where the quoted text that starts at text[at] ends, or at itself if none starts there. A quote
 * opens only at the start of a word or after =, so that an apostrophe opens nothing. */
static size_t skip_quoted(const char *text, size_t at)
{
    bool opens = strchr("\"'", text[at]) && (at == 0 || strchr(" \t=", text[at - 1]));
    const char *end = opens ? strchr(text + at + 1, text[at]) : NULL;
    return end ? (size_t)(end - text) : at;
}

/* inih's own inline comments know nothing of quotes, and would cut a password short. */
static char *without_comment(const char *text)
{
    size_t at = 0;
    while (text[at] && !(strchr("#;", text[at]) && (at == 0 || g_ascii_isspace(text[at - 1]))))
        at = skip_quoted(text, at) + 1;
    return g_strchomp(g_strndup(text, at));
}

/* NULL if the value opens a quote that it never closes. */
static char *plain_value(const char *verbatim)
{
    g_autofree char *value = without_comment(verbatim);
    if (value[0] != '"' && value[0] != '\'')
        return g_steal_pointer(&value);

    size_t end = skip_quoted(value, 0);
    if (end == 0)
        return NULL;
    return value[end + 1] ? g_steal_pointer(&value) : g_strndup(value + 1, end - 1);
}

static int take_pair(void *argument, const char *section G_GNUC_UNUSED, const char *name,
                     const char *verbatim)
{
    struct reading *reading = argument;
    g_autofree char *key = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');
    g_autofree char *value = plain_value(verbatim);
    struct config_entry entry = { key, value, verbatim, reading->line };

    if (!g_utf8_validate(name, -1, NULL) || !g_utf8_validate(verbatim, -1, NULL))
        reading->reason = g_strdup("this line is not UTF-8; save the file as UTF-8");
    else if (!value)
        reading->reason = g_strdup("the value's opening quote is never closed");
    else
        reading->reason = reading->take(&entry, reading->context);
    return reading->reason == NULL;
}

/* Debian's inih has run-time options. By default it would split a line at 200 bytes and join an
 * indented one to the line above. */
static void configure_inih(void)
{
    ini_use_stack = false;
    ini_allow_realloc = false;
    ini_initial_alloc = ini_max_line = CONFIG_FILE_MAX_BYTES + 3;
    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
}

char *config_file_text(const char *path, const char **reason)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        *reason = g_strerror(errno);
        return NULL;
    }
    g_autofree char *text = g_malloc0(CONFIG_FILE_MAX_BYTES + 2);
    size_t size = fread(text, 1, CONFIG_FILE_MAX_BYTES + 1, file);
    *reason = ferror(file)                   ? g_strerror(errno)
              : size > CONFIG_FILE_MAX_BYTES ? "larger than the limit of 1 MiB"
              : size != strlen(text)         ? "not UTF-8 text; save the file as UTF-8"
                                             : NULL;
    fclose(file);
    return *reason ? NULL : g_strdup(text + (g_str_has_prefix(text, BOM) ? strlen(BOM) : 0));
}

bool config_file_read(const char *path, config_entry_fn *take, void *context, char **error)
{
    const char *unreadable;
    g_autofree char *text = config_file_text(path, &unreadable);
    if (!text) {
        *error = g_strdup_printf("%s: %s", path, unreadable);
        return false;
    }

    /* A line at a time, because inih does not tell its handler which line it is on. */
    configure_inih();
    struct reading reading = { .take = take, .context = context };
    for (char *rest = text; *rest;) {
        size_t length = strcspn(rest, "\r\n");
        g_autoptr(GString) line = g_string_new_len(rest, (gssize)length);
        g_string_replace(line, NO_BREAK_SPACE, " ", 0);
        rest += length;
        rest += *rest == '\r';
        rest += *rest == '\n';
        reading.line++;

        if (ini_parse_string(line->str, take_pair, &reading) != 0) {
            g_autofree char *reason = reading.reason;
            *error = g_strdup_printf("%s:%d: %s", path, reading.line,
                                     reason ? reason : "expected key = value, or a # comment");
            return false;
        }
    }
    return true;
}

bool config_parse_switch(const char *text, bool *on)
{
    static const char *const yes[] = { "true", "yes", "on", "1", NULL };
    static const char *const no[] = { "false", "no", "off", "0", NULL };
    g_autofree char *word = g_ascii_strdown(text, -1);

    if (!g_strv_contains(yes, word) && !g_strv_contains(no, word))
        return false;
    *on = g_strv_contains(yes, word);
    return true;
}
