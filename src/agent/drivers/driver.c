#include "agent/drivers/driver.h"

#include "agent/drivers/bubblewrap.h"
#include "agent/drivers/seccomp.h"
#include "base/log.h"
#include "shim/launch.h"
#include "shim/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONFIG_DIRECTORY "/etc/tenure"

static char *find_shim(GError **error)
{
    static const char *const places[] = { "tenure-shim", "../libexec/tenure/tenure-shim" };
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    g_autofree char *directory = g_path_get_dirname(self);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_canonicalize_filename(places[i], directory);
        if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    agent_fail(error, "tenure-shim is neither in %s nor in ../libexec/tenure from there",
               directory);
    return NULL;
}

static void add_hidden(struct driver *driver, const char *path)
{
    char *resolved = path ? realpath(path, NULL) : NULL;
    if (resolved)
        g_ptr_array_add(driver->hidden, resolved);
}

static bool try_bubblewrap(struct driver *driver, const struct state_dir *state, GError **error)
{
    driver->bwrap = g_find_program_in_path("bwrap");
    if (!driver->bwrap)
        return agent_fail(error, "bwrap is not on PATH: install bubblewrap, or choose --driver "
                                 "process, which shares this host's files and network");

    struct bubblewrap_options options = { driver->bwrap, driver->shim, driver->hidden, state->trash,
                                          "probe" };
    g_auto(GStrv) argv = bubblewrap_arguments(&options, "--version");
    g_autofree char *complaint = NULL;
    int status;
    if (!g_spawn_sync(NULL, argv, (char *[]){ NULL }, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL,
                      &complaint, &status, error))
        return false;
    return status == 0 || agent_fail(error,
                                     "bubblewrap does not work here (%s): allow user namespaces, "
                                     "or choose --driver process, which shares this host's files "
                                     "and network",
                                     g_strstrip(complaint));
}

bool driver_open(struct driver *driver, const struct agent_options *options,
                 const struct state_dir *state, GError **error)
{
    bool bubblewrap = options->driver == DRIVER_BUBBLEWRAP;
    *driver = (struct driver){ options, find_shim(error) };
    driver->hidden = g_ptr_array_new_with_free_func(free);
    add_hidden(driver, options->token_file);
    add_hidden(driver, state->secrets);
    add_hidden(driver, state->copies);
    add_hidden(driver, state->trials);
    add_hidden(driver, state->trash);
    add_hidden(driver, CONFIG_DIRECTORY);
    if (bubblewrap) {
        add_hidden(driver, state->path);
        add_hidden(driver, options->templates);
    }
    if (!driver->shim || (bubblewrap && !try_bubblewrap(driver, state, error)))
        return false;
    if (!tree_is_visible())
        return agent_fail(error, "/proc does not list a process's children, so no sandbox could be "
                                 "stopped: use a kernel with CONFIG_PROC_CHILDREN");

    /* Without a namespace a workload can signal its own shim, so no deadline is sure. */
    driver->can_freeze = bubblewrap || launch_can_take_namespace();
    if (!driver->can_freeze)
        log_warn("sandboxes cannot have a PID namespace here, so this host cannot freeze them and "
                 "takes none with on_host_loss=replace, unless its replace_when is confirmed or "
                 "silent");
    cgroups_open(&driver->cgroups, options->cgroup);
    tools_find(&driver->tools);
    driver->disk_mb = options->disk_mb >= 0 ? options->disk_mb : disk_size_mb(state->copies);
    driver->disk_means = disk_find_means(options, &driver->tools, state->trash);
    driver->seccomp = seccomp_compile();
    driver->pasta_seccomp = seccomp_compile_for_pasta();
    return true;
}

void driver_close(struct driver *driver)
{
    g_free(driver->shim);
    g_free(driver->bwrap);
    g_clear_pointer(&driver->hidden, g_ptr_array_unref);
    cgroups_close(&driver->cgroups);
    tools_clear(&driver->tools);
    g_free(driver->seccomp);
    g_free(driver->pasta_seccomp);
}

static char *find_network_lack(const struct tools *tools)
{
    if (!tools->pasta || !tools->nft)
        return g_strdup_printf("network = private needs %s, and a restart of the agent",
                               tools->pasta ? "nft: install nftables" : "pasta: install passt");
    if (access("/dev/net/tun", R_OK | W_OK) < 0)
        return g_strdup_printf("network = private needs /dev/net/tun: %s", g_strerror(errno));
    return NULL;
}

/* Only root can show one user's files as another's. */
static char *find_root_lack(const char *rootfs)
{
    struct stat top;
    if (stat(rootfs, &top) < 0)
        return g_strdup_printf("cannot use rootfs (%s): %s", g_strerror(errno), rootfs);
    if (!S_ISDIR(top.st_mode))
        return g_strdup_printf(
            "rootfs is no directory; `tenure template import` unpacks an image: %s", rootfs);
    if (geteuid() != 0 && (top.st_uid != geteuid() || top.st_gid != getegid()))
        return g_strdup_printf(
            "rootfs must belong to the agent's user and group: chown -hR %u:%u %s", geteuid(),
            getegid(), rootfs);
    return NULL;
}

char *driver_find_lack(const struct driver *driver, const struct sandbox_template *template)
{
    if (!driver->bwrap && (template_needs_surroundings(template) || template->workdir))
        return g_strdup_printf("%s needs the bubblewrap driver, and this host's is process",
                               template->rootfs    ? "rootfs"
                               : template->workdir ? "workdir"
                                                   : "network = private");
    if (template_filters_system_calls(template) && !driver->seccomp)
        return g_strdup("libseccomp cannot make a filter of system calls here");
    char *lack = template->rootfs ? find_root_lack(template->rootfs) : NULL;
    return lack || template->network != NETWORK_PRIVATE ? lack : find_network_lack(&driver->tools);
}

void driver_add_features(const struct driver *driver, json_t *features)
{
    const struct {
        const char *name;
        bool enforced;
    } limits[] = {
        { "cpu_limit", driver->cgroups.limits_cpu },
        { "memory_limit", driver->cgroups.limits_memory },
        { "pids_limit", driver->cgroups.limits_pids },
        { "disk_limit", driver->disk_means != DISK_UNLIMITED },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        if (limits[i].enforced)
            json_array_append_new(features, json_string(limits[i].name));
    }
}
