#include "agent/drivers/spec_writer.h"

#include "agent/drivers/bubblewrap.h"
#include "base/json.h"
#include "shim/addresses.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define PRIVATE_RESOLVER "nameserver " NETWORK_RESOLVER "\noptions edns0\n"

enum { NETWORK_OVERHEAD_MB = 48 }; /* for pasta */
enum { STOP_GRACE_MS = 5000 };
enum { VARIABLE_MAX_BYTES = 128 * 1024 }; /* the kernel's limit */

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

static GStrv template_variables(const struct spec_inputs *inputs, const char *path,
                                const char *home)
{
    GStrv env = NULL;
    set_variable(&env, "PATH", "%s", path ? path : SYSTEM_PATH);
    set_variable(&env, "HOME", "%s", home);
    set_variable(&env, "LANG", "C.UTF-8");
    for (guint i = 0; i < inputs->template->env->len; i++) {
        g_auto(GStrv) halves = g_strsplit(inputs->template->env->pdata[i], "=", 2);
        set_variable(&env, halves[0], "%s", halves[1]);
    }
    return env;
}

static void set_identity(GStrv *env, const struct spec_inputs *inputs)
{
    set_variable(env, "TENURE_SANDBOX_ID", "%s", field_text(inputs->sandbox, "id"));
    set_variable(env, "TENURE_FENCING_TOKEN", "%" JSON_INTEGER_FORMAT,
                 field_integer(inputs->sandbox, "fencing_token"));
    set_variable(env, "TENURE_CPU", "%.10g", field_number(inputs->sandbox, "cpu"));
    set_variable(env, "TENURE_MEMORY_MB", "%" JSON_INTEGER_FORMAT,
                 field_integer(inputs->sandbox, "memory_mb"));
}

/* The main process */

static const json_t *main_process(const struct spec_inputs *inputs)
{
    const json_t *given = json_object_get(inputs->sandbox, "command");
    return given ? given : inputs->template->command;
}

static const char *main_line(const struct spec_inputs *inputs)
{
    return json_string_value(main_process(inputs));
}

/* The main process is given as a shell line or as an argv. This is empty for a line. */
static GStrv main_argv(const struct spec_inputs *inputs)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    size_t i;
    const json_t *word;
    json_array_foreach (main_process(inputs), i, word)
        g_strv_builder_add(words, json_is_string(word) ? json_string_value(word) : "");
    return g_strv_builder_end(words);
}

static void add_shell(GString *spec, const char *line)
{
    add_each(spec, "arg", (char *[]){ "/bin/sh", "-c", "--", (char *)line, NULL });
}

/* The built-in drivers */

static void add_workload(GString *spec, const struct spec_inputs *inputs, const char *path,
                         const char *home)
{
    g_auto(GStrv) env = template_variables(inputs, path, home);
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(inputs->sandbox, "env"), name, value) {
        if (json_is_string(value) && !strchr(name, '='))
            set_variable(&env, name, "%s", json_string_value(value));
    }
    set_identity(&env, inputs);
    add_each(spec, "env", env);
    add(spec, "workdir", inputs->template->workdir ? inputs->template->workdir : home);
    if (template_filters_system_calls(inputs->template))
        add(spec, "seccomp", inputs->driver->seccomp);

    g_auto(GStrv) words = main_argv(inputs);
    add_each(spec, "arg", words);
    if (main_line(inputs))
        add_shell(spec, main_line(inputs));
}

/* A host that declared the limit may have been restarted without it since. */
static bool add_disk(GString *spec, const struct spec_inputs *inputs, GError **error)
{
    const struct driver *driver = inputs->driver;
    int64_t disk_mb = field_integer(inputs->sandbox, "disk_mb");
    if (disk_mb <= 0 || inputs->template->start)
        return true;
    add_number(spec, "disk_mb", disk_mb);
    add(spec, "mke2fs", driver->tools.mke2fs);
    if (driver->disk_means == DISK_BY_SERVICE)
        add(spec, "disk_service", driver->options->disk_socket);
    if (driver->disk_means == DISK_BY_FUSE) {
        add(spec, "fuse2fs", driver->tools.fuse2fs);
        add(spec, "fuse_overlayfs", driver->tools.fuse_overlayfs);
    }
    return driver->disk_means != DISK_UNLIMITED ||
           agent_fail(error, "this host cannot enforce disk_mb");
}

/* A runtime's files are out of the shim's reach once its stop hook has run. */
static bool add_keeping(GString *spec, const struct spec_inputs *inputs, GError **error)
{
    int64_t keep_ms = field_ms(inputs->sandbox, "keep_files_seconds", 0);
    if (keep_ms <= 0)
        return true;
    if (inputs->template->start) {
        g_set_error(error, REQUEST_ERROR, 0,
                    "this template cannot keep files, since it has a runtime of its own: leave out "
                    "keep_files_seconds, or use another template");
        return false;
    }
    add_number(spec, "keep_files_ms", keep_ms);
    return true;
}

/* A runtime's sandbox, files and all, ends with its main process, so that cannot restart in place.
 */
static bool add_restart(GString *spec, const struct spec_inputs *inputs, GError **error)
{
    const char *policy = field_text(inputs->sandbox, "restart");
    if (!policy || g_str_equal(policy, "never"))
        return true;
    if (inputs->template->start) {
        g_set_error(error, REQUEST_ERROR, 0,
                    "this template cannot restart a main process in place, since it has a runtime "
                    "of its own: leave out restart, or use another template");
        return false;
    }
    add(spec, "restart", policy);
    return true;
}

static void add_stop_grace(GString *spec, const struct spec_inputs *inputs)
{
    if (main_line(inputs) || json_array_size(main_process(inputs)))
        add_number(spec, "stop_grace_ms",
                   field_ms(inputs->sandbox, "stop_grace_seconds", STOP_GRACE_MS));
}

static void add_request_env(GString *spec, const struct spec_inputs *inputs)
{
    const json_t *env = json_object_get(inputs->sandbox, "env");
    char *text = json_object_size(env) ? json_dumps(env, JSON_COMPACT) : NULL;
    add(spec, "request_env", text);
    free(text);
}

static bool check_ports(const struct spec_inputs *inputs, GError **error)
{
    if (!json_object_get(inputs->sandbox, "ports") || !inputs->template->start ||
        inputs->template->helper)
        return true;
    g_set_error(error, REQUEST_ERROR, 0,
                "this template cannot publish ports, since it has a runtime of its own and no "
                "helper: leave out ports, or use another template");
    return false;
}

static void add_root(GString *spec, const struct spec_inputs *inputs)
{
    const struct sandbox_template *template = inputs->template;
    g_autofree char *hosts = g_strdup_printf("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %.*s\n",
                                             HOST_NAME_MAX, field_text(inputs->sandbox, "id"));
    g_autofree char *hosts_resolver = NULL;
    if (template->network == NETWORK_HOST)
        g_file_get_contents("/etc/resolv.conf", &hosts_resolver, NULL, NULL);
    add(spec, "rootfs", template->rootfs);
    add(spec, "shim", inputs->driver->shim);
    add(spec, "hosts", hosts);
    add(spec, "resolver", template->network == NETWORK_PRIVATE ? PRIVATE_RESOLVER : hosts_resolver);
    if (geteuid() == 0)
        add_number(spec, "root_owner", BUBBLEWRAP_UID);
}

static bool write_resolver(const char *path, GError **error)
{
    return g_file_set_contents_full(path, PRIVATE_RESOLVER, -1, G_FILE_SET_CONTENTS_NONE,
                                    S_IRUSR | S_IWUSR, error) &&
           (chmod(path, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH) == 0 || /* whatever the umask */
            agent_fail(error, "cannot share %s: %s", path, g_strerror(errno)));
}

static bool add_bubblewrap(GString *spec, const struct spec_inputs *inputs, GError **error)
{
    const struct driver *driver = inputs->driver;
    const struct sandbox_template *template = inputs->template;
    g_autofree char *resolver = template->network == NETWORK_PRIVATE && !template->rootfs
                                    ? g_canonicalize_filename("../resolv.conf", inputs->workdir)
                                    : NULL;
    if (resolver && !write_resolver(resolver, error))
        return false;
    struct bubblewrap_options options = {
        .bwrap = driver->bwrap,
        .shim = driver->shim,
        .hidden = driver->hidden,
        .workdir = inputs->workdir,
        .hostname = field_text(inputs->sandbox, "id"),
        .memory_mb = field_integer(inputs->sandbox, "memory_mb"),
        .network = template->network != NETWORK_NONE,
        .resolver = resolver,
        .own_root = template->rootfs != NULL,
    };
    g_auto(GStrv) wrapper = bubblewrap_arguments(&options, "--init");
    add(spec, "isolation", "bubblewrap");
    add_each(spec, "wrapper", wrapper);
    add(spec, "work", inputs->workdir);
    if (template->rootfs)
        add_root(spec, inputs);
    add_workload(spec, inputs, SYSTEM_PATH, BUBBLEWRAP_WORKDIR);
    if (geteuid() != 0 || template->rootfs)
        return true;
    add_number(spec, "uid", BUBBLEWRAP_UID);
    return chown(inputs->workdir, BUBBLEWRAP_UID, BUBBLEWRAP_UID) == 0 ||
           agent_fail(error, "cannot give away %s: %s", inputs->workdir, g_strerror(errno));
}

static void add_process(GString *spec, const struct spec_inputs *inputs)
{
    add(spec, "isolation", inputs->driver->can_freeze ? "namespace" : "none");
    for (guint i = 0; i < inputs->driver->hidden->len; i++)
        add(spec, "hide", inputs->driver->hidden->pdata[i]);
    add_workload(spec, inputs, g_getenv("PATH"), inputs->workdir);
}

/* A template's own runtime */

static char *main_as_line(const struct spec_inputs *inputs)
{
    g_auto(GStrv) words = main_argv(inputs);
    for (char **word = words; *word; word++) {
        g_autofree char *bare = *word;
        *word = g_shell_quote(bare);
    }
    return main_line(inputs) ? g_strdup(main_line(inputs)) : g_strjoinv(" ", words);
}

static bool is_shell_name(const char *name)
{
    return *name && !g_ascii_isdigit(*name) &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")];
}

/* A template's hooks run on the host, outside any isolation, where a caller who could set PATH or
 * LD_PRELOAD would run code as the agent. So the request's variables go in a file instead. */
static bool write_env_file(const char *path, const struct spec_inputs *inputs, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(inputs->sandbox, "env"), name, value) {
        if (!is_shell_name(name) || !json_is_string(value)) {
            g_set_error(error, REQUEST_ERROR, 0, "this template cannot pass on the variable \"%s\"",
                        name);
            return false;
        }
        g_autofree char *quoted = g_shell_quote(json_string_value(value));
        g_string_append_printf(lines, "export %s=%s\n", name, quoted);
    }
    return g_file_set_contents_full(path, lines->str, -1, G_FILE_SET_CONTENTS_NONE,
                                    S_IRUSR | S_IWUSR, error);
}

static bool add_runtime(GString *spec, const struct spec_inputs *inputs, GError **error)
{
    const struct sandbox_template *template = inputs->template;
    g_autofree char *env_file = g_build_filename(inputs->workdir, ".tenure-env", NULL);
    g_autofree char *line = main_as_line(inputs);
    /* No hook could be executed with such a variable, not even the one that stops the copy. */
    if (sizeof "TENURE_COMMAND=" + strlen(line) > VARIABLE_MAX_BYTES) {
        g_set_error(error, REQUEST_ERROR, 0,
                    "this template cannot pass on a command of 128 KiB or more");
        return false;
    }
    g_auto(GStrv) env = template_variables(inputs, g_getenv("PATH"), inputs->workdir);
    set_identity(&env, inputs);
    set_variable(&env, "TENURE_SANDBOX_DIR", "%s", inputs->workdir);
    set_variable(&env, "TENURE_TEMPLATE_DIR", "%s", inputs->driver->options->templates);
    set_variable(&env, "TENURE_COMMAND", "%s", line);
    set_variable(&env, "TENURE_ENV_FILE", "%s", env_file);
    if (field_integer(inputs->sandbox, "disk_mb"))
        set_variable(&env, "TENURE_DISK_MB", "%" JSON_INTEGER_FORMAT,
                     field_integer(inputs->sandbox, "disk_mb"));
    if (template->network == NETWORK_PRIVATE)
        set_variable(&env, "TENURE_RESOLVER", NETWORK_RESOLVER);
    else /* a hook takes it as the sign that it is inside such a network */
        env = g_environ_unsetenv(env, "TENURE_RESOLVER");

    add(spec, "isolation", "none");
    add(spec, "workdir", inputs->workdir);
    add_each(spec, "env", env);
    add_shell(spec, template->start);
    add(spec, "ready", template->ready_at_spawn ? NULL : "line");
    add(spec, "exec", template->exec);
    add(spec, "freeze", template->freeze);
    add(spec, "thaw", template->thaw);
    add(spec, "stop", template->stop);
    add(spec, "helper", template->helper);
    return write_env_file(env_file, inputs, error);
}

static bool add_cgroup(GString *spec, const struct spec_inputs *inputs, GError **error)
{
    const struct cgroups *cgroups = &inputs->driver->cgroups;
    if (!cgroups->root)
        return true;
    int64_t memory_mb = field_integer(inputs->sandbox, "memory_mb") +
                        (inputs->template->start ? inputs->template->overhead_mb : 0) +
                        (inputs->template->network == NETWORK_PRIVATE ? NETWORK_OVERHEAD_MB : 0);
    g_autofree char *path = cgroup_create(cgroups, inputs->name,
                                          field_number(inputs->sandbox, "cpu"), memory_mb, error);
    add(spec, "cgroup", path);
    add(spec, "shim_cgroup", cgroups->shims);
    return path != NULL;
}

static void add_private_network(GString *spec, const struct driver *driver)
{
    add(spec, "pasta", driver->tools.pasta);
    add(spec, "pasta_seccomp", driver->pasta_seccomp);
    add(spec, "nft", driver->tools.nft);
    add(spec, "network_allow", driver->options->allowed_ranges);
    if (geteuid() == 0)
        add_number(spec, "network_user", BUBBLEWRAP_UID);
}

static bool add_isolation(GString *spec, const struct spec_inputs *inputs, GError **error)
{
    g_autofree char *lack = driver_find_lack(inputs->driver, inputs->template);
    if (lack)
        return agent_fail(error, "%s", lack);
    if (inputs->template->network == NETWORK_PRIVATE)
        add_private_network(spec, inputs->driver);
    if (inputs->template->start)
        return add_runtime(spec, inputs, error);
    if (inputs->driver->bwrap)
        return add_bubblewrap(spec, inputs, error);
    add_process(spec, inputs);
    return true;
}

GString *spec_prepare(const struct spec_inputs *inputs, GError **error)
{
    if (g_mkdir_with_parents(inputs->workdir, S_IRWXU) < 0) {
        agent_fail(error, "cannot create %s: %s", inputs->workdir, g_strerror(errno));
        return NULL;
    }
    g_autoptr(GString) spec = g_string_new(NULL);
    add_stop_grace(spec, inputs);
    add_request_env(spec, inputs);
    if (!check_ports(inputs, error) || !add_restart(spec, inputs, error) ||
        !add_keeping(spec, inputs, error) || !add_disk(spec, inputs, error) ||
        !add_isolation(spec, inputs, error) || !add_cgroup(spec, inputs, error))
        return NULL;
    return g_steal_pointer(&spec);
}
