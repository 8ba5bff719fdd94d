#include "cli/arguments.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/config_file.h"
#include "base/duration.h"
#include "base/suggest.h"
#include "cli/output.h"
#include "cli/subcommands/table.h"

static const struct flag *require_flag(const struct subcommand *subcommand, const char *typed)
{
    g_autoptr(GPtrArray) flags = subcommand_flags(subcommand);
    g_autofree const char **names = g_new0(const char *, flags->len + 1);
    g_autofree char *name = g_strdelimit(g_strdup(typed + strspn(typed, "-")), "_", '-');
    for (guint i = 0; i < flags->len; i++) {
        const struct flag *flag = flags->pdata[i];
        if (typed[1] == '-' ? strcmp(name, flag->name) == 0 : g_strcmp0(typed, flag->alias) == 0)
            return flag;
        names[i] = flag->name;
    }
    const char *nearest = suggest(name, names);
    if (nearest)
        quit(EXIT_MISUSE, "unknown flag %s; did you mean --%s?", typed, nearest);
    quit(EXIT_MISUSE, "unknown flag %s; `tenure help%s%s` lists them", typed, subcommand ? " " : "",
         subcommand ? subcommand->name : "");
}

static json_t *json_from_double(double number)
{
    return number == floor(number) ? json_integer((json_int_t)number) : json_real(number);
}

static json_t *read_number(const struct flag *flag, const char *text)
{
    char *end;
    double number = g_ascii_strtod(text, &end);
    if (end == text || *end || !(number >= 0 && number < 9e15))
        quit(EXIT_MISUSE, "--%s needs a number, zero or more, not \"%s\"", flag->name, text);
    return json_from_double(number);
}

static json_t *read_integer(const struct flag *flag, const char *text)
{
    gint64 number;
    if (!g_ascii_string_to_signed(text, 10, INT32_MIN, INT32_MAX, &number, NULL))
        quit(EXIT_MISUSE, "--%s needs a whole number, not \"%s\"", flag->name, text);
    return json_integer(number);
}

static json_t *read_port(const struct flag *flag, const char *text)
{
    guint64 port;
    if (!g_ascii_string_to_unsigned(text, 10, 1, UINT16_MAX, &port, NULL))
        quit(EXIT_MISUSE,
             "--%s takes one port from 1 to 65535, the one inside the sandbox, not \"%s\"",
             flag->name, text);
    return json_integer((json_int_t)port);
}

static json_t *read_duration(const struct flag *flag, const char *text)
{
    int64_t ms;
    if (!duration_parse(text, &ms))
        quit(EXIT_MISUSE, "--%s needs a duration with a unit, such as 30s or 5m, not \"%s\"",
             flag->name, text);
    return json_from_double((double)ms / 1000);
}

static void read_pairs(const struct flag *flag, const char *text, json_t *pairs)
{
    bool verbatim = flag->type == FLAG_PAIRS;
    g_auto(GStrv) items = g_strsplit(text, ",", verbatim ? 1 : -1);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) pair = g_strsplit(*item, "=", 2);
        if (g_strv_length(pair) != 2 || !*g_strstrip(pair[0]))
            quit(EXIT_MISUSE, "--%s needs %s", flag->name, flag->value);
        const char *value = verbatim ? pair[1] : g_strstrip(pair[1]);
        json_t *fresh = flag->type == FLAG_AMOUNTS ? read_number(flag, value) : json_string(value);
        json_t *earlier = json_object_get(pairs, pair[0]);
        if (!verbatim && earlier && !json_equal(earlier, fresh))
            quit(EXIT_MISUSE, "--%s gives %s two values", flag->name, pair[0]);
        json_object_set_new(pairs, pair[0], fresh);
    }
}

static void read_names(const struct flag *flag, const char *text, json_t *names)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    for (char **item = items; *item; item++) {
        if (!*g_strstrip(*item))
            quit(EXIT_MISUSE, "--%s needs %s", flag->name, flag->value);
        json_array_append_new(names, flag->type == FLAG_PORTS ? read_port(flag, *item)
                                                              : json_string(*item));
    }
}

static void set_flag(json_t *flags, const struct flag *flag, const char *text)
{
    if (!text || !*text)
        quit(EXIT_MISUSE, "--%s needs a value: %s", flag->name, flag->value);
    if (!g_utf8_validate(text, -1, NULL))
        quit(EXIT_MISUSE, "--%s is not UTF-8 text", flag->name);

    if (flag->type == FLAG_TEXT) {
        json_object_set_new(flags, flag->name, json_string(text));
    } else if (flag->type == FLAG_NUMBER) {
        json_object_set_new(flags, flag->name, read_number(flag, text));
    } else if (flag->type == FLAG_INTEGER) {
        json_object_set_new(flags, flag->name, read_integer(flag, text));
    } else if (flag->type == FLAG_DURATION) {
        json_object_set_new(flags, flag->name, read_duration(flag, text));
    } else if (flag->type == FLAG_NAMES || flag->type == FLAG_PORTS) {
        if (!json_object_get(flags, flag->name))
            json_object_set_new(flags, flag->name, json_array());
        read_names(flag, text, json_object_get(flags, flag->name));
    } else {
        if (!json_object_get(flags, flag->name))
            json_object_set_new(flags, flag->name, json_object());
        read_pairs(flag, text, json_object_get(flags, flag->name));
    }
}

static const struct flag *find_alias(const GPtrArray *flags, char letter)
{
    for (guint i = 0; i < flags->len; i++) {
        const struct flag *flag = flags->pdata[i];
        if (flag->alias && flag->alias[1] == letter)
            return flag;
    }
    return NULL;
}

/* Takes "-it" as "-i -t". False if the argument is not such a run of aliases. */
static bool take_switches(struct invocation *invocation, const char *typed)
{
    g_autoptr(GPtrArray) flags = subcommand_flags(invocation->subcommand);
    bool has_tty = false;
    for (guint i = 0; i < flags->len; i++)
        has_tty = has_tty || g_str_equal(((const struct flag *)flags->pdata[i])->name, "tty");
    for (const char *letter = typed + 1; *letter; letter++) {
        if (!typed[2] || !find_alias(flags, *letter))
            return false;
    }
    for (const char *letter = typed + 1; *letter; letter++) {
        const struct flag *flag = find_alias(flags, *letter);
        if (flag->type != FLAG_SWITCH)
            quit(EXIT_MISUSE, "-%c is --%s here, which takes a value and cannot be part of %s%s",
                 *letter, flag->name, typed,
                 *letter == 't' && has_tty ? "; for a terminal, give --tty" : "");
        json_object_set_new(invocation->flags, flag->name, json_true());
    }
    return true;
}

/* Gives the last argument that the flag used. */
static char **take_flag(struct invocation *invocation, char **argument)
{
    if (take_switches(invocation, *argument))
        return argument;
    g_auto(GStrv) parts = g_strsplit(*argument, "=", 2);
    const struct flag *flag = require_flag(invocation->subcommand, parts[0]);
    if (flag->type == FLAG_SWITCH && parts[1])
        quit(EXIT_MISUSE, "--%s takes no value", flag->name);

    if (flag->type == FLAG_SWITCH)
        json_object_set_new(invocation->flags, flag->name, json_true());
    else if (parts[1] || !argument[1] || g_str_has_prefix(argument[1], "--"))
        set_flag(invocation->flags, flag, parts[1]);
    else
        set_flag(invocation->flags, flag, *++argument);
    return argument;
}

static void take_variables(struct invocation *invocation)
{
    g_autoptr(GPtrArray) flags = subcommand_flags(invocation->subcommand);
    for (guint i = 0; i < flags->len; i++) {
        const struct flag *flag = flags->pdata[i];
        const char *text = flag->variable ? getenv(flag->variable) : NULL;
        if (text && *text && !flag_given(invocation, flag->name))
            set_flag(invocation->flags, flag, text);
    }
}

/* A subcommand with settings of its own, such as doctor or psql, may be shown the file of the agent
 * or the controller. It takes the keys that it knows, and leaves the rest to be judged by those. */
static char *take_key(const struct config_entry *entry, void *context)
{
    struct invocation *invocation = context;
    g_autoptr(GPtrArray) flags = subcommand_flags(invocation->subcommand);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    bool common = false, has_own = false;
    for (guint i = 0; i < flags->len; i++) {
        const struct flag *flag = flags->pdata[i];
        common = common || flag == common_flags;
        if (!flag->variable)
            continue;
        if (strcmp(flag->name, entry->key) == 0) {
            if (*entry->value && !flag_given(invocation, flag->name))
                set_flag(invocation->flags, flag, entry->value);
            return NULL;
        }
        has_own = has_own || !common;
        g_ptr_array_add(keys, (void *)flag->name);
    }
    const char *nearest = suggest(entry->key, (const char **)keys->pdata);
    return has_own ? NULL
                   : g_strconcat("unknown key ", entry->key, nearest ? "; did you mean " : NULL,
                                 nearest, "?", NULL);
}

/* A flag beats a variable, which beats the file. */
static void take_settings(struct invocation *invocation)
{
    bool token_flag = flag_given(invocation, "token-file");
    take_variables(invocation);
    const char *path = flag_text(invocation, "config");
    char *error;
    if (path && !config_file_read(path, take_key, invocation, &error))
        quit(EXIT_MISUSE, "%s", error);
    const char *token = getenv("TENURE_TOKEN");
    if (!token_flag && token && *token)
        json_object_del(invocation->flags, "token-file");
}

/* Whether the latest operand began another program's arguments. */
static bool reached_argv(const struct invocation *invocation)
{
    const char *usage = invocation->subcommand->usage;
    guint before = g_str_has_prefix(usage, "SANDBOX ") ? 1 : 0;
    return strstr(usage, "ARGV") && invocation->operands->len > before;
}

static void check_operands(const struct invocation *invocation)
{
    const struct subcommand *subcommand = invocation->subcommand;
    int count = (int)invocation->operands->len;
    g_auto(GStrv) choices = subcommand->choices ? g_strsplit(subcommand->choices, "|", -1) : NULL;
    if (count < subcommand->least || count > subcommand->most)
        quit(EXIT_MISUSE, "too %s arguments; usage: tenure %s [FLAG]... %s",
             count < subcommand->least ? "few" : "many", subcommand->name, subcommand->usage);
    if (choices && count > 0 && !g_strv_contains((const char **)choices, operand(invocation, 0)))
        quit(EXIT_MISUSE, "%s takes %s, not \"%s\"", subcommand->name, subcommand->choices,
             operand(invocation, 0));
}

void invocation_parse(struct invocation *invocation, char **arguments)
{
    *invocation = (struct invocation){
        .flags = json_object(),
        .operands = g_ptr_array_new_null_terminated(1, NULL, TRUE),
    };
    bool flags_ended = false;
    for (char **argument = arguments; *argument; argument++) {
        if (!flags_ended && strcmp(*argument, "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && (*argument)[0] == '-' && (*argument)[1]) {
            argument = take_flag(invocation, argument);
        } else if (!invocation->subcommand) {
            invocation->subcommand = subcommand_require(*argument);
        } else {
            g_ptr_array_add(invocation->operands, *argument);
            flags_ended = flags_ended || reached_argv(invocation);
        }
    }
    take_settings(invocation);
    invocation->json = flag_given(invocation, "json");
    if (invocation->subcommand && !flag_given(invocation, "help"))
        check_operands(invocation);
}
