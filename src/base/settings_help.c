/* --help, written from a program's table of settings. */
#include <glib.h>
#include <string.h>

#include "base/settings.h"

enum { HELP_COLUMN = 30, LINE_COLUMNS = 100 };

static const struct setting built_in[] = {
    { "config", SETTING_TEXT, .value = "FILE", .help = "Read settings from this file" },
    { "help", SETTING_SWITCH, .help = "Print this help" },
    { "version", SETTING_SWITCH, .help = "Print the version" },
    { NULL },
};

/* Fills the right-hand column, on a line whose first `column` places are taken. */
static void append_wrapped(GString *help, size_t column, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        bool fits =
            word == words ? column + 2 <= HELP_COLUMN : column + 1 + strlen(*word) <= LINE_COLUMNS;
        if (!fits) {
            g_string_append_c(help, '\n');
            column = 0;
        }
        size_t gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        g_string_append_printf(help, "%*s%s", (int)gap, "", *word);
        column += gap + strlen(*word);
    }
    g_string_append_c(help, '\n');
}

static void append_setting(GString *help, const struct setting *setting)
{
    g_autofree char *value =
        setting->choices ? g_strjoinv("|", (char **)setting->choices) : g_strdup(setting->value);
    g_autofree char *flag = g_strconcat("  --", setting->name, value ? " " : NULL, value, NULL);
    g_autoptr(GString) text = g_string_new(setting->help);
    if (setting->type == SETTING_LIST)
        g_string_append(text, " (repeatable)");
    if (setting->fallback && setting->type != SETTING_SWITCH)
        g_string_append_printf(text, " (default: %s)", setting->fallback);

    g_string_append(help, flag);
    append_wrapped(help, strlen(flag), text->str);
}

char *settings_help(const struct program *program)
{
    GString *help = g_string_new(NULL);
    g_string_printf(help, "Usage: %s [OPTION]...\n%s\n\nOptions:\n", program->name,
                    program->summary);
    for (const struct setting *setting = program->settings; setting->name; setting++)
        append_setting(help, setting);
    for (const struct setting *setting = built_in; setting->name; setting++)
        append_setting(help, setting);

    g_string_append(
        help, "\nEach --some-name is also the variable TENURE_SOME_NAME and the key some-name "
              "in the config file.\nA flag beats a variable, which beats the file. Durations "
              "take a unit: 250ms, 10s, 5m, 1h, 7d.\n");
    return g_string_free(help, FALSE);
}
