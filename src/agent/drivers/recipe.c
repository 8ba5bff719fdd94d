#include "agent/drivers/recipe.h"

#include "agent/drivers/bubblewrap.h"
#include "base/json.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Leaves out a NULL value. */
static void add(GString *spec, const char *key, const char *value)
{
    if (value)
        g_string_append_printf(spec, "%s=%s%c", key, value, '\0');
}

static void add_number(GString *spec, const char *key, long long value)
{
    g_string_append_printf(spec, "%s=%lld%c", key, value, '\0');
}

static void add_each(GString *spec, const char *key, char **values)
{
    for (; *values; values++)
        add(spec, key, *values);
}

static const char *text_of(const struct recipe *recipe, const char *key)
{
    return field_text(recipe->sandbox, key);
}

static long long integer_of(const struct recipe *recipe, const char *key)
{
    return field_integer(recipe->sandbox, key);
}

static double cpu_of(const struct recipe *recipe)
{
    return field_number(recipe->sandbox, "cpu");
}

/* Variables, of which the last to be set wins */

G_GNUC_PRINTF(3, 4)
static void set_variable(GStrv *env, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    *env = g_environ_setenv(*env, name, value, TRUE);
}

static GStrv template_variables(const struct recipe *recipe, const char *path, const char *home)
{
    GStrv env = NULL;
    set_variable(&env, "PATH", "%s", path ? path : SYSTEM_PATH);
    set_variable(&env, "HOME", "%s", home);
    set_variable(&env, "LANG", "C.UTF-8");
    for (guint i = 0; i < recipe->template->env->len; i++) {
        g_auto(GStrv) halves = g_strsplit(recipe->template->env->pdata[i], "=", 2);
        set_variable(&env, halves[0], "%s", halves[1]);
    }
    return env;
}

static void set_identity(GStrv *env, const struct recipe *recipe)
{
    set_variable(env, "TENURE_SANDBOX_ID", "%s", text_of(recipe, "id"));
    set_variable(env, "TENURE_FENCING_TOKEN", "%lld", integer_of(recipe, "fencing_token"));
    set_variable(env, "TENURE_CPU", "%.10g", cpu_of(recipe));
    set_variable(env, "TENURE_MEMORY_MB", "%lld", integer_of(recipe, "memory_mb"));
}

/* The main process */

static const char *command_line(const struct recipe *recipe)
{
    const json_t *command = json_object_get(recipe->sandbox, "command");
    return command ? json_string_value(command) : recipe->template->command;
}

/* Empty unless the command is a list. */
static GStrv command_words(const struct recipe *recipe)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    size_t i;
    const json_t *word;
    json_array_foreach (json_object_get(recipe->sandbox, "command"), i, word)
        g_strv_builder_add(words, json_is_string(word) ? json_string_value(word) : "");
    return g_strv_builder_end(words);
}

static void add_shell(GString *spec, const char *line)
{
    add_each(spec, "arg", (char *[]){ "/bin/sh", "-c", "--", (char *)line, NULL });
}

/* The built-in drivers */

static void add_workload(GString *spec, const struct recipe *recipe, const char *path,
                         const char *workdir)
{
    g_auto(GStrv) env = template_variables(recipe, path, workdir);
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(recipe->sandbox, "env"), name, value) {
        if (json_is_string(value) && !strchr(name, '='))
            set_variable(&env, name, "%s", json_string_value(value));
    }
    set_identity(&env, recipe);
    add_each(spec, "env", env);
    add(spec, "workdir", workdir);

    g_auto(GStrv) words = command_words(recipe);
    add_each(spec, "arg", words);
    if (command_line(recipe))
        add_shell(spec, command_line(recipe));
}

static bool add_bubblewrap(GString *spec, const struct recipe *recipe, GError **error)
{
    const struct driver *driver = recipe->driver;
    struct bubble bubble = {
        .bwrap = driver->bwrap,
        .shim = driver->shim,
        .hidden = driver->hidden,
        .workdir = recipe->workdir,
        .hostname = text_of(recipe, "id"),
        .memory_mb = integer_of(recipe, "memory_mb"),
        .network = recipe->template->network,
    };
    g_auto(GStrv) wrapper = bubblewrap_arguments(&bubble, "--init");
    add(spec, "isolation", "bubblewrap");
    add_each(spec, "wrapper", wrapper);
    add_workload(spec, recipe, SYSTEM_PATH, BUBBLEWRAP_WORKDIR);
    if (geteuid() != 0)
        return true;
    add_number(spec, "uid", BUBBLEWRAP_UID);
    return chown(recipe->workdir, BUBBLEWRAP_UID, BUBBLEWRAP_UID) == 0 ||
           agent_fail(error, "cannot give away %s: %s", recipe->workdir, g_strerror(errno));
}

static void add_process(GString *spec, const struct recipe *recipe)
{
    add(spec, "isolation", recipe->driver->can_freeze ? "namespace" : "none");
    for (guint i = 0; i < recipe->driver->hidden->len; i++)
        add(spec, "hide", recipe->driver->hidden->pdata[i]);
    add_workload(spec, recipe, g_getenv("PATH"), recipe->workdir);
}

/* A template's own runtime */

static char *command_as_line(const struct recipe *recipe)
{
    g_auto(GStrv) words = command_words(recipe);
    for (char **word = words; *word; word++) {
        g_autofree char *bare = *word;
        *word = g_shell_quote(bare);
    }
    return command_line(recipe) ? g_strdup(command_line(recipe)) : g_strjoinv(" ", words);
}

static bool is_shell_name(const char *name)
{
    return *name && !g_ascii_isdigit(*name) &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")];
}

/* In a file, since the template's commands run on the host, where a caller must not set PATH. */
static bool write_env_file(const char *path, const struct recipe *recipe, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(recipe->sandbox, "env"), name, value) {
        if (!is_shell_name(name) || !json_is_string(value))
            return agent_fail(error, "this template cannot pass on the variable \"%s\"", name);
        g_autofree char *quoted = g_shell_quote(json_string_value(value));
        g_string_append_printf(lines, "export %s=%s\n", name, quoted);
    }
    return g_file_set_contents_full(path, lines->str, -1, G_FILE_SET_CONTENTS_NONE,
                                    S_IRUSR | S_IWUSR, error);
}

static bool add_runtime(GString *spec, const struct recipe *recipe, GError **error)
{
    const struct sandbox_template *template = recipe->template;
    g_autofree char *env_file = g_build_filename(recipe->workdir, ".tenure-env", NULL);
    g_autofree char *command = command_as_line(recipe);
    g_auto(GStrv) env = template_variables(recipe, g_getenv("PATH"), recipe->workdir);
    set_identity(&env, recipe);
    set_variable(&env, "TENURE_SANDBOX_DIR", "%s", recipe->workdir);
    set_variable(&env, "TENURE_TEMPLATE_DIR", "%s", recipe->driver->options->templates);
    set_variable(&env, "TENURE_COMMAND", "%s", command);
    set_variable(&env, "TENURE_ENV_FILE", "%s", env_file);

    add(spec, "isolation", "none");
    add(spec, "workdir", recipe->workdir);
    add_each(spec, "env", env);
    add_shell(spec, template->start);
    add(spec, "ready", template->ready_at_spawn ? NULL : "line");
    add(spec, "exec", template->exec);
    add(spec, "freeze", template->freeze);
    add(spec, "thaw", template->thaw);
    add(spec, "stop", template->stop);
    return write_env_file(env_file, recipe, error);
}

static bool add_cgroup(GString *spec, const struct recipe *recipe, GError **error)
{
    const struct cgroups *cgroups = &recipe->driver->cgroups;
    if (!cgroups->root)
        return true;
    int64_t memory_mb = integer_of(recipe, "memory_mb") +
                        (recipe->template->start ? recipe->template->overhead_mb : 0);
    g_autofree char *path = cgroup_create(cgroups, recipe->name, cpu_of(recipe), memory_mb, error);
    add(spec, "cgroup", path);
    add(spec, "shim_cgroup", cgroups->shims);
    return path != NULL;
}

static bool add_isolation(GString *spec, const struct recipe *recipe, GError **error)
{
    if (recipe->template->start)
        return add_runtime(spec, recipe, error);
    if (recipe->driver->bwrap)
        return add_bubblewrap(spec, recipe, error);
    add_process(spec, recipe);
    return true;
}

GString *recipe_prepare(const struct recipe *recipe, GError **error)
{
    if (g_mkdir_with_parents(recipe->workdir, S_IRWXU) < 0) {
        agent_fail(error, "cannot create %s: %s", recipe->workdir, g_strerror(errno));
        return NULL;
    }
    g_autoptr(GString) spec = g_string_new(NULL);
    if (!add_isolation(spec, recipe, error) || !add_cgroup(spec, recipe, error))
        return NULL;
    return g_steal_pointer(&spec);
}
