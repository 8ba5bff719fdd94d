#include "controller/power/fence_options.h"

#include <glib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/config_file.h"
#include "base/id.h"
#include "base/json.h"

#define CAPITALS G_CSET_A_2_Z G_CSET_DIGITS "_"

struct fence_option {
    char *host; /* NULL if it is for all */
    char *name, *value;
};

struct fence_options {
    GPtrArray *lines; /* those for all hosts come first, and a later one wins */
};

static const char *const target_words[] = { "ip", "plug", NULL };

/* These agents hand the secrets among their options to ipmitool as arguments, for all to see. */
static const char *const ipmitool_agents[] = { "fence_ipmilan", "fence_ipmilanplus",
                                               "fence_idrac",   "fence_ilo3",
                                               "fence_ilo4",    "fence_ilo5",
                                               "fence_imm",     NULL };

/* And these hand theirs to snmpget and snmpset. */
static const char *const snmp_agents[] = { "fence_apc_snmp",
                                           "fence_cisco_mds",
                                           "fence_eaton_snmp",
                                           "fence_emerson",
                                           "fence_ibmblade",
                                           "fence_ifmib",
                                           "fence_intelmodular",
                                           "fence_ipdu",
                                           "fence_lindypdu",
                                           "fence_tripplite_snmp",
                                           NULL };

/* An agent takes "-" for "_", and a secret that a *_script option fetches goes the same way. */
static bool is_snmp_secret(const char *name)
{
    return g_regex_match_simple("^(community|passw|snmp[-_]priv[-_]passw)", name, 0, 0);
}

static bool is_made_of(const char *text, const char *characters)
{
    return *text && text[strspn(text, characters)] == '\0';
}

static void fence_option_free(void *data)
{
    struct fence_option *option = data;
    g_free(option->host);
    g_free(option->name);
    g_free(option->value);
    g_free(option);
}

static const char *objection_to_name(const char *command, const char *name)
{
    g_autofree char *agent = g_path_get_basename(command);
    if (!is_made_of(name, CAPITALS G_CSET_a_2_z "-"))
        return "it is neither NAME=VALUE nor [HOST]";
    if (g_str_equal(name, "action"))
        return "the action is not yours to set";
    if (g_strv_contains(ipmitool_agents, agent) &&
        (g_str_has_prefix(name, "passw") || g_str_has_prefix(name, "hexadecimal")))
        return "this agent would show that secret in the process list; give IPMI_PASSWORD=... and "
               "ipmitool_path=/usr/libexec/tenure/ipmitool-env instead";
    if (g_strv_contains(snmp_agents, agent) && is_snmp_secret(name))
        return "this agent would show that secret in the process list; put it in an snmp.conf, and "
               "name that file's directory with SNMPCONFPATH=... instead";
    return NULL;
}

/* Gives NULL, or what is wrong with the line. */
static const char *take_line(struct fence_options *options, const char *command, char *line,
                             const char **host)
{
    if (!*line || *line == '#')
        return NULL;
    if (*line == '[' && g_str_has_suffix(line, "]")) {
        line[strlen(line) - 1] = '\0';
        *host = line + 1;
        return is_id(*host) ? NULL : "a host's id is " ID_RULE;
    }
    g_auto(GStrv) halves = g_strsplit(line, "=", 2);
    const char *objection = objection_to_name(command, halves[1] ? g_strstrip(halves[0]) : "");
    if (objection)
        return objection;
    struct fence_option *option = g_new(struct fence_option, 1);
    *option = (struct fence_option){ g_strdup(*host), g_strdup(halves[0]),
                                     g_strdup(g_strstrip(halves[1])) };
    g_ptr_array_add(options->lines, option);
    return NULL;
}

static char *take_file(struct fence_options *options, const char *command, const char *path)
{
    const char *unreadable;
    g_autofree char *text = config_file_text(path, &unreadable);
    struct stat file;
    if (!text)
        return g_strdup_printf("--fence-options %s: %s", path, unreadable);
    if (stat(path, &file) == 0 && file.st_mode & S_IRWXO)
        return g_strdup_printf("--fence-options %s is open to every user; chmod o= it", path);

    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", text, G_REGEX_RAW, 0);
    const char *host = NULL;
    for (size_t i = 0; lines[i]; i++) {
        const char *objection = take_line(options, command, g_strstrip(lines[i]), &host);
        if (objection)
            return g_strdup_printf("--fence-options %s, line %zu: %s", path, i + 1, objection);
    }
    return NULL;
}

struct fence_options *fence_options_load(const char *command, const char *path, char **error)
{
    struct fence_options *options = g_new(struct fence_options, 1);
    options->lines = g_ptr_array_new_with_free_func(fence_option_free);
    if (!g_path_is_absolute(command) || !g_file_test(command, G_FILE_TEST_IS_REGULAR) ||
        !g_file_test(command, G_FILE_TEST_IS_EXECUTABLE))
        *error = g_strdup("--fence-command must be the absolute path of a program, such as "
                          "/usr/sbin/fence_ipmilan; its options go in --fence-options");
    else
        *error = path ? take_file(options, command, path) : NULL;
    if (*error)
        g_clear_pointer(&options, fence_options_free);
    return options;
}

void fence_options_free(struct fence_options *options)
{
    g_ptr_array_unref(options->lines);
    g_free(options);
}

/* Some agents put these on a command line unquoted, and split a plug at commas. The table
 * power_fences has the same rule. */
char *fence_target_check(const json_t *target)
{
    for (const char *const *name = target_words; *name; name++) {
        const char *word = field_text(target, *name);
        if (word && (!is_made_of(word, CAPITALS G_CSET_a_2_z ":./-") || strchr("._/-", *word)))
            return g_strdup_printf("%s must be one word of letters, digits and \":._/-\", starting "
                                   "with a letter, a digit or a colon",
                                   *name);
    }
    if (!field_text(target, "ip") && !field_text(target, "plug"))
        return g_strdup("a fence target needs an ip or a plug");
    return NULL;
}

static bool is_for(const struct fence_option *option, const char *host)
{
    return !option->host || g_str_equal(option->host, host);
}

char *fence_options_input(const struct fence_options *options, const char *host,
                          const json_t *target, const char *action)
{
    GString *input = g_string_new(NULL);
    for (unsigned i = 0; i < options->lines->len; i++) {
        const struct fence_option *option = options->lines->pdata[i];
        if (is_for(option, host) && !is_made_of(option->name, CAPITALS))
            g_string_append_printf(input, "%s=%s\n", option->name, option->value);
    }
    for (const char *const *name = target_words; *name; name++) {
        if (field_text(target, *name))
            g_string_append_printf(input, "%s=%s\n", *name, field_text(target, *name));
    }
    if (field_integer(target, "ipport"))
        g_string_append_printf(input, "ipport=%lld\n", field_integer(target, "ipport"));
    g_string_append_printf(input, "action=%s\n", action);
    return g_string_free(input, false);
}

char **fence_options_environment(const struct fence_options *options, const char *host)
{
    char **variables = g_environ_setenv(NULL, "PATH", "/usr/sbin:/usr/bin:/sbin:/bin", true);
    for (unsigned i = 0; i < options->lines->len; i++) {
        const struct fence_option *option = options->lines->pdata[i];
        if (is_for(option, host) && is_made_of(option->name, CAPITALS))
            variables = g_environ_setenv(variables, option->name, option->value, true);
    }
    return variables;
}
