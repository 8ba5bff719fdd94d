/* Gathers what the flags, the variables and the config file say, and then applies it, weakest
 * source first. Errors name where a value came from but never quote text: it may be a password. */
#include "base/settings.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/config_file.h"
#include "base/suggest.h"

static const struct setting config_setting = { .name = "config", .type = SETTING_TEXT };

/* A source is an array of these. */
struct given {
    const struct setting *setting;
    char *text;
    char *origin; /* "--lease-ttl", "TENURE_LEASE_TTL" or "tenured.conf:3: lease-ttl" */
    int line;
};

static void given_clear(void *element)
{
    struct given *given = element;
    g_free(given->text);
    g_free(given->origin);
}

static GArray *source_new(void)
{
    GArray *source = g_array_new(FALSE, FALSE, sizeof(struct given));
    g_array_set_clear_func(source, given_clear);
    return source;
}

static void source_add(GArray *source, const struct setting *setting, const char *text,
                       const char *origin, int line)
{
    struct given given = { setting, g_strdup(text), g_strdup(origin), line };
    g_array_append_val(source, given);
}

static const struct given *source_last(const GArray *source, const struct setting *setting)
{
    for (guint i = source->len; i-- > 0;)
        if (g_array_index(source, struct given, i).setting == setting)
            return &g_array_index(source, struct given, i);
    return NULL;
}

static const struct setting *find_setting(const struct program *program, const char *name)
{
    for (const struct setting *setting = program->settings; setting->name; setting++)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

static char *unknown(const struct program *program, const char *kind, const char *dashes,
                     const char *typed, const char *name)
{
    static const char *const built_in[] = { "config", "help", "version", NULL };
    const char *nearest = SUGGEST_ROW(name, program->settings);
    if (!nearest && *dashes)
        nearest = suggest(name, built_in);

    if (nearest)
        return g_strdup_printf("unknown %s %s; did you mean %s%s?", kind, typed, dashes, nearest);
    return g_strdup_printf("unknown %s %s; `%s --help` lists them", kind, typed, program->name);
}

/* Takes the flag at argv[*at] and its value, and leaves *at on the last argument used. */
static char *gather_flag(const struct program *program, int argc, char **argv, int *at,
                         GArray *source)
{
    const char *argument = argv[*at];
    if (argument[0] != '-')
        return g_strdup_printf("argument %d is not a flag; quote a value that has spaces, and "
                               "see `%s --help`",
                               *at, program->name);

    g_autofree char *flag = g_strndup(argument, strcspn(argument, "= "));
    g_autofree char *name = g_strdelimit(g_strdup(flag + strspn(flag, "-")), "_", '-');
    const struct setting *setting =
        strcmp(name, config_setting.name) == 0 ? &config_setting : find_setting(program, name);
    if (!setting || !g_str_has_prefix(flag, "--"))
        return unknown(program, "flag", "--", flag, name);

    const char *text = "";
    if (argument[strlen(flag)])
        text = argument + strlen(flag) + 1;
    else if (setting->type == SETTING_SWITCH)
        text = "true";
    else if (*at + 1 < argc && !g_str_has_prefix(argv[*at + 1], "--"))
        text = argv[++*at];

    if (!*text)
        return g_strdup_printf("%s needs a value", flag);
    source_add(source, setting, text, flag, 0);
    return NULL;
}

static void gather_variable(const struct setting *setting, GArray *source)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(setting->name, -1), "-", '_');
    g_autofree char *variable = g_strconcat("TENURE_", upper, NULL);
    const char *text = getenv(variable);
    if (!text)
        return;

    g_auto(GStrv) items = g_strsplit(text, ",", setting->type == SETTING_LIST ? -1 : 1);
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            source_add(source, setting, *item, variable, 0);
}

struct file_gathering {
    const struct program *program;
    const char *path;
    GArray *source;
};

static char *gather_key(const struct config_entry *entry, void *context)
{
    const struct file_gathering *file = context;
    const struct setting *setting = find_setting(file->program, entry->key);
    if (!setting)
        return unknown(file->program, "key", "", entry->key, entry->key);
    if (!*entry->value)
        return NULL;

    const struct given *earlier =
        setting->type == SETTING_LIST ? NULL : source_last(file->source, setting);
    if (earlier && strcmp(earlier->text, entry->value) != 0)
        return g_strdup_printf("%s has another value on line %d; keep one of them", entry->key,
                               earlier->line);

    g_autofree char *origin = g_strdup_printf("%s:%d: %s", file->path, entry->line, entry->key);
    source_add(file->source, setting, entry->value, origin, entry->line);
    return NULL;
}

/* A source's list replaces a weaker source's; it does not add to it. */
static bool apply(const GArray *source, void *values, char **error)
{
    const struct given *all = (const void *)source->data;
    for (guint i = 0; i < source->len; i++)
        if (all[i].setting != &config_setting)
            setting_clear(all[i].setting, values);

    for (guint i = 0; i < source->len; i++) {
        if (all[i].setting == &config_setting)
            continue;
        g_autofree char *reason = setting_assign(all[i].setting, all[i].text, values);
        if (reason) {
            *error = g_strconcat(all[i].origin, " ", reason, NULL);
            return false;
        }
    }
    return true;
}

/* Only flags are checked: a file or a variable may serve runs both with the switch and without. */
static bool check_needs(const struct program *program, const GArray *flags, const void *values,
                        char **error)
{
    for (guint i = 0; i < flags->len; i++) {
        const struct given *flag = &g_array_index(flags, struct given, i);
        const char *needs = flag->setting->needs;
        const struct setting *needed = needs ? find_setting(program, needs) : NULL;
        if (needed && !G_STRUCT_MEMBER(bool, values, needed->offset)) {
            *error = g_strdup_printf("%s needs --%s", flag->origin, needs);
            return false;
        }
    }
    return true;
}

bool settings_read(const struct program *program, int argc, char **argv, void *values, char **error)
{
    g_autoptr(GArray) defaults = source_new();
    g_autoptr(GArray) keys = source_new();
    g_autoptr(GArray) variables = source_new();
    g_autoptr(GArray) flags = source_new();

    for (int at = 1; at < argc; at++) {
        *error = gather_flag(program, argc, argv, &at, flags);
        if (*error)
            return false;
    }

    gather_variable(&config_setting, variables);
    for (const struct setting *setting = program->settings; setting->name; setting++) {
        gather_variable(setting, variables);
        if (setting->fallback)
            source_add(defaults, setting, setting->fallback, setting->name, 0);
    }

    const struct given *config = source_last(flags, &config_setting);
    if (!config)
        config = source_last(variables, &config_setting);
    if (config) {
        struct file_gathering file = { program, config->text, keys };
        if (!config_file_read(config->text, gather_key, &file, error))
            return false;
    }

    return apply(defaults, values, error) && apply(keys, values, error) &&
           apply(variables, values, error) && apply(flags, values, error) &&
           check_needs(program, flags, values, error);
}

static void answer_help_or_version(const struct program *program, const char *argument)
{
    if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
        char *help = settings_help(program);
        fputs(help, stdout);
        g_free(help);
        exit(EXIT_SUCCESS);
    }
    if (strcmp(argument, "--version") == 0) {
        printf("%s %s\n", program->name, TENURE_VERSION);
        exit(EXIT_SUCCESS);
    }
}

void settings_load(const struct program *program, int argc, char **argv, void *values)
{
    for (int at = 1; at < argc; at++)
        answer_help_or_version(program, argv[at]);

    char *error = NULL;
    if (settings_read(program, argc, argv, values, &error))
        return;
    fprintf(stderr, "%s: %s\n", program->name, error);
    g_free(error);
    settings_free(program, values);
    exit(EXIT_MISUSE);
}

void settings_free(const struct program *program, void *values)
{
    for (const struct setting *setting = program->settings; setting->name; setting++)
        setting_clear(setting, values);
}
