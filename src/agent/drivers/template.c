#include "agent/drivers/template.h"

#include "agent/fail.h"
#include "base/config_file.h"
#include "base/id.h"

#include <string.h>

#define FIELD(name) offsetof(struct sandbox_template, name)
#define SUFFIX ".conf"

enum { DEFAULT_OVERHEAD_MB = 256, FAULTS_MAX = 256, FAULT_MAX_BYTES = 256 };

/* Each gives NULL, or what the value should have been. */
typedef const char *take_fn(const struct config_entry *entry, void *field);

static const char *take_network(const struct config_entry *entry, void *field)
{
    bool shared = false, private = g_ascii_strcasecmp(entry->value, "private") == 0;
    if (!private && !config_parse_switch(entry->value, &shared))
        return "true, false or private";
    *(enum template_network *)field = private  ? NETWORK_PRIVATE
                                      : shared ? NETWORK_HOST
                                               : NETWORK_NONE;
    return NULL;
}

static const char *take_seccomp(const struct config_entry *entry, void *field)
{
    bool on;
    if (!config_parse_switch(entry->value, &on))
        return "true or false";
    *(enum template_seccomp *)field = on ? SECCOMP_ON : SECCOMP_OFF;
    return NULL;
}

static const char *take_line(const struct config_entry *entry, void *field)
{
    g_free(*(char **)field);
    *(char **)field = g_strdup(entry->verbatim);
    return *entry->verbatim ? NULL : "a shell line";
}

static const char *take_path(const struct config_entry *entry, void *field)
{
    g_free(*(char **)field);
    *(char **)field = g_strdup(entry->value);
    return *entry->value ? NULL : "a directory";
}

/* Whether the text is meant as a JSON list; *list is NULL unless it is a sound one, of strings. A
 * shell line can begin with [ as well, but has a space after that. */
static bool read_list(const char *text, json_t **list)
{
    json_error_t end;
    *list = *text == '[' ? json_loads(text, JSON_DISABLE_EOF_CHECK, &end) : NULL;
    if (!*list)
        return g_str_has_prefix(text, "[\"") || g_str_has_prefix(text, "['");
    const char *rest = text + end.position;
    bool sound = strchr(text[1] == ' ' ? "#" : "#;", rest[strspn(rest, " \t")]);
    if (!sound && text[1] == ' ') { /* [ "$A" ] && run */
        g_clear_pointer(list, json_decref);
        return false;
    }
    for (size_t i = 0; i < json_array_size(*list); i++)
        sound = sound && json_is_string(json_array_get(*list, i));
    if (!sound)
        g_clear_pointer(list, json_decref);
    return true;
}

static const char *take_command(const struct config_entry *entry, void *field)
{
    json_t **command = field;
    json_decref(*command);
    if (!read_list(entry->verbatim, command) && *entry->verbatim)
        *command = json_string(entry->verbatim);
    return *command ? NULL : "a shell line, or a list such as [\"prog\", \"argument\"]";
}

static const char *take_variables(const struct config_entry *entry, void *field)
{
    json_auto_t *list = NULL;
    if (!read_list(entry->verbatim, &list))
        list = json_pack("[s]", entry->value);
    bool sound = list != NULL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *variable = json_string_value(json_array_get(list, i));
        g_ptr_array_add(*(GPtrArray **)field, g_strdup(variable));
        sound = sound && strchr(variable, '=') && *variable != '=';
    }
    return sound ? NULL : "NAME=VALUE";
}

static const char *take_ready(const struct config_entry *entry, void *field)
{
    bool *at_spawn = field;
    *at_spawn = g_ascii_strcasecmp(entry->value, "spawn") == 0;
    return *at_spawn || g_ascii_strcasecmp(entry->value, "line") == 0 ? NULL : "line or spawn";
}

static const char *take_size(const struct config_entry *entry, void *field)
{
    bool valid = g_ascii_string_to_signed(entry->value, 10, 0, G_MAXINT32, field, NULL);
    return valid ? NULL : "a whole number";
}

static const struct template_key {
    const char *name;
    take_fn *take;
    size_t offset;
} keys[] = {
    { "network", take_network, FIELD(network) },
    { "command", take_command, FIELD(command) },
    { "env", take_variables, FIELD(env) },
    { "rootfs", take_path, FIELD(rootfs) },
    { "workdir", take_path, FIELD(workdir) },
    { "seccomp", take_seccomp, FIELD(seccomp) },
    { "start", take_line, FIELD(start) },
    { "exec", take_line, FIELD(exec) },
    { "freeze", take_line, FIELD(freeze) },
    { "thaw", take_line, FIELD(thaw) },
    { "stop", take_line, FIELD(stop) },
    { "helper", take_line, FIELD(helper) },
    { "ready", take_ready, FIELD(ready_at_spawn) },
    { "overhead-mb", take_size, FIELD(overhead_mb) },
    { "trial-mb", take_size, FIELD(trial_mb) },
};

static char *take_entry(const struct config_entry *entry, void *template)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const struct template_key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        if (strcmp(key->name, entry->key) == 0) {
            const char *wanted = key->take(entry, (char *)template + key->offset);
            return wanted ? g_strdup_printf("%s takes %s", key->name, wanted) : NULL;
        }
        g_string_append_printf(names, " %s", key->name);
    }
    return g_strdup_printf("unknown key \"%s\"; the keys are%s", entry->key, names->str);
}

static const char *find_contradiction(const struct sandbox_template *template)
{
    if (!template->start != !template->exec)
        return "start and exec come together";
    if (!template->freeze != !template->thaw)
        return "freeze and thaw come together";
    if (!template->start && (template->freeze || template->stop || template->ready_at_spawn))
        return "freeze, thaw, stop and ready need start and exec";
    if (!template->start && template->helper)
        return "helper needs start and exec";
    if (template->start &&
        (template->rootfs || template->workdir || template->seccomp == SECCOMP_ON))
        return "rootfs, workdir and seccomp cannot apply to a runtime that start brings";
    if (template->workdir && *template->workdir != '/')
        return "workdir takes an absolute path";
    return NULL;
}

bool template_needs_surroundings(const struct sandbox_template *template)
{
    return !template->start && (template->rootfs || template->network == NETWORK_PRIVATE);
}

bool template_filters_system_calls(const struct sandbox_template *template)
{
    return template->seccomp == SECCOMP_DEFAULT ? template_needs_surroundings(template)
                                                : template->seccomp == SECCOMP_ON;
}

static void free_template(void *data)
{
    struct sandbox_template *template = data;
    for (const struct template_key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        if (key->take == take_line || key->take == take_path)
            g_free(G_STRUCT_MEMBER(char *, template, key->offset));
    }
    json_decref(template->command);
    g_ptr_array_unref(template->env);
    g_free(template);
}

static struct sandbox_template *add_template(GHashTable *templates, const char *name)
{
    struct sandbox_template *template = g_new0(struct sandbox_template, 1);
    template->env = g_ptr_array_new_with_free_func(g_free);
    template->overhead_mb = DEFAULT_OVERHEAD_MB;
    g_hash_table_replace(templates, g_strdup(name), template);
    return template;
}

void templates_note_fault(json_t *faults, const char *name, const char *text)
{
    g_autofree char *key = g_strndup(name, ID_MAX_BYTES);
    g_strcanon(key, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
    if (!g_ascii_isalnum(*key))
        *key = '0';
    g_autofree char *excerpt = agent_excerpt(text, FAULT_MAX_BYTES);
    if (json_object_size(faults) < FAULTS_MAX)
        json_object_set_new(faults, key, json_string(excerpt));
}

/* NULL if it is sound. The fault names the file without its directory, to leave room for why. */
static char *read_template(struct sandbox_template *template, const char *directory,
                           const char *file)
{
    g_autofree char *path = g_build_filename(directory, file, NULL);
    g_autofree char *fault = NULL;
    if (!config_file_read(path, take_entry, template, &fault))
        return g_strdup(g_str_has_prefix(fault, path) ? fault + strlen(path) - strlen(file)
                                                      : fault);
    g_autofree char *rootfs = template->rootfs;
    template->rootfs = rootfs ? g_canonicalize_filename(rootfs, directory) : NULL;
    const char *contradiction = find_contradiction(template);
    return contradiction ? g_strdup_printf("%s: %s", file, contradiction) : NULL;
}

GHashTable *templates_read(const char *directory, json_t *faults, GError **error)
{
    g_autoptr(GHashTable) templates =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_template);
    add_template(templates, "base");
    g_autoptr(GDir) listing = directory ? g_dir_open(directory, 0, error) : NULL;
    if (directory && !listing)
        return NULL;
    for (const char *file; listing && (file = g_dir_read_name(listing));) {
        if (*file == '.' || !g_str_has_suffix(file, SUFFIX))
            continue;
        g_autofree char *name = g_strndup(file, strlen(file) - strlen(SUFFIX));
        g_autofree char *fault =
            is_id(name) ? read_template(add_template(templates, name), directory, file)
                        : g_strdup_printf(
                              "%s: a template's name takes letters, digits and . _ - only", file);
        if (fault) {
            g_hash_table_remove(templates, name);
            templates_note_fault(faults, name, fault);
        }
    }
    return g_steal_pointer(&templates);
}
