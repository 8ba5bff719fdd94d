#include "agent/drivers/bubblewrap.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define INIT_PATH "/.tenure-init"
#define ADD(builder, ...) g_strv_builder_add_many(builder, __VA_ARGS__, NULL)

/* All that a sandbox sees of the host, read-only. */
static const char *const system_paths[] = {
    "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", NULL,
};

static void show_system(GStrvBuilder *arguments)
{
    for (const char *const *path = system_paths; *path; path++) {
        g_autofree char *target = g_file_read_link(*path, NULL);
        if (target)
            ADD(arguments, "--symlink", target, *path);
        else if (g_file_test(*path, G_FILE_TEST_IS_DIR))
            ADD(arguments, "--ro-bind", *path, *path);
    }
}

static bool is_within(const char *path, const char *directory)
{
    return g_str_has_prefix(path, directory) && path[strlen(directory)] == '/';
}

static bool is_shown(const char *path)
{
    for (const char *const *shown = system_paths; *shown; shown++) {
        if (is_within(path, *shown))
            return true;
    }
    return false;
}

/* A mount over one file comes off when someone replaces that file, as when a token is rotated. So
 * the file's whole directory is covered instead, unless that is one of the system's own. */
static char *choose_cover(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return g_strdup(g_file_test(path, G_FILE_TEST_IS_DIR) || !is_shown(parent) ? path : parent);
}

static void hide(GStrvBuilder *arguments, const GPtrArray *hidden)
{
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < hidden->len; i++) {
        const char *path = hidden->pdata[i];
        if (!is_shown(path) || !g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        g_autofree char *cover = choose_cover(path);
        if (g_file_test(cover, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(directories, g_steal_pointer(&cover));
        else
            ADD(arguments, "--ro-bind", "/dev/null", cover);
    }
    for (guint i = 0; i < directories->len; i++) {
        const char *path = directories->pdata[i];
        bool covered = false;
        for (guint other = 0; other < directories->len; other++)
            covered = covered || is_within(path, directories->pdata[other]);
        if (!covered)
            ADD(arguments, "--tmpfs", path, "--remount-ro", path);
    }
}

GStrv bubblewrap_arguments(const struct bubblewrap_options *options, const char *argument)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_autofree char *hostname = g_strndup(options->hostname, HOST_NAME_MAX);
    g_autofree char *size = g_strdup_printf("%lld", (long long)MAX(options->memory_mb, 1) << 20);

    ADD(arguments, options->bwrap, "--die-with-parent", "--as-pid-1", "--unshare-pid",
        "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", hostname);
    if (geteuid() == 0) /* what init needs to start processes as another user, and to end them */
        ADD(arguments, "--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID",
            "--cap-add", "CAP_SETPCAP", "--cap-add", "CAP_KILL");

    show_system(arguments);
    hide(arguments, options->hidden);
    if (options->network) /* where /etc/resolv.conf often leads */
        ADD(arguments, "--dir", "/run/systemd", "--ro-bind-try", "/run/systemd/resolve",
            "/run/systemd/resolve");
    else
        ADD(arguments, "--unshare-net");

    ADD(arguments, "--proc", "/proc", "--dev", "/dev");
    ADD(arguments, "--perms", "1777", "--size", size, "--tmpfs", "/dev/shm");
    ADD(arguments, "--perms", "1777", "--size", size, "--tmpfs", "/tmp");
    ADD(arguments, "--bind", options->workdir, BUBBLEWRAP_WORKDIR);
    ADD(arguments, "--ro-bind", options->shim, INIT_PATH);
    ADD(arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/");
    ADD(arguments, INIT_PATH, argument);
    return g_strv_builder_end(arguments);
}
