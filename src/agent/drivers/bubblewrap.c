#include "agent/drivers/bubblewrap.h"

#include "shim/root.h"
#include "shim/setup.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RESOLV_CONF "/etc/resolv.conf"
#define RESOLVED_DIRECTORY "/run/systemd/resolve"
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

/* Where a path leads inside a sandbox, which has the host's links only in the system's paths. */
static char *follow_inside(const char *path)
{
    enum { LINKS_MAX = 40 };
    char *reached = g_strdup("/");
    g_autofree char *rest = g_strdup(path);
    for (int links = 0; *rest;) {
        g_autofree char *whole = g_steal_pointer(&rest);
        g_autofree char *name = g_strndup(whole, strcspn(whole, "/"));
        const char *after = whole + strlen(name) + strspn(whole + strlen(name), "/");
        g_autofree char *directory = reached;
        g_autofree char *next = g_canonicalize_filename(name, directory);
        bool is_the_hosts = is_shown(next) || g_strv_contains(system_paths, next);
        g_autofree char *target =
            is_the_hosts && links < LINKS_MAX ? g_file_read_link(next, NULL) : NULL;
        links += target != NULL;
        reached = g_strdup(!target ? next : *target == '/' ? "/" : directory);
        rest = target ? g_strconcat(target, "/", after, NULL) : g_strdup(after);
    }
    return reached;
}

/* resolv.conf is often a link that leaves /etc. Only the file is put where it leads, since its
 * neighbours may be a daemon's sockets. systemd-resolved's directory is meant for every user, so it
 * is shown whole, and a sandbox sees the file being replaced. */
static void show_resolver(GStrvBuilder *arguments)
{
    ADD(arguments, "--dir", "/run/systemd", "--ro-bind-try", RESOLVED_DIRECTORY,
        RESOLVED_DIRECTORY);
    g_autofree char *place = follow_inside(RESOLV_CONF);
    g_autofree char *directory = g_path_get_dirname(place);
    g_autofree char *file = realpath(RESOLV_CONF, NULL);
    if (file && !is_shown(place) && !is_within(place, RESOLVED_DIRECTORY))
        ADD(arguments, "--dir", directory, "--ro-bind-try", file, place);
}

static void replace_resolver(GStrvBuilder *arguments, const char *file)
{
    g_autofree char *place = follow_inside(RESOLV_CONF);
    g_autofree char *directory = g_path_get_dirname(place);
    if (!is_shown(place))
        ADD(arguments, "--dir", directory);
    if (!is_shown(place) || g_file_test(place, G_FILE_TEST_EXISTS))
        ADD(arguments, "--ro-bind", file, place);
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

static void add_scratch(GStrvBuilder *arguments, int64_t memory_mb)
{
    g_autofree char *size = g_strdup_printf("%lld", (long long)MAX(memory_mb, 1) << 20);
    ADD(arguments, "--proc", "/proc", "--dev", "/dev");
    ADD(arguments, "--perms", "1777", "--size", size, "--tmpfs", "/dev/shm");
    ADD(arguments, "--perms", "1777", "--size", size, "--tmpfs", "/tmp");
    ADD(arguments, "--remount-ro", "/dev");
}

static void use_hosts_root(GStrvBuilder *arguments, const struct bubblewrap_options *options)
{
    if (geteuid() == 0) /* what init needs to start processes as another user, and to end them */
        ADD(arguments, "--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID",
            "--cap-add", "CAP_SETPCAP", "--cap-add", "CAP_KILL");
    show_system(arguments);
    hide(arguments, options->hidden);
    add_scratch(arguments, options->memory_mb);
    if (options->resolver)
        replace_resolver(arguments, options->resolver);
    else if (options->network)
        show_resolver(arguments);
    ADD(arguments, "--bind", options->workdir, BUBBLEWRAP_WORKDIR);
    ADD(arguments, "--ro-bind", options->shim, INIT_PATH, "--remount-ro", "/");
}

/* Images expect to be run by root, and to own their files. */
static void use_own_root(GStrvBuilder *arguments, const struct bubblewrap_options *options)
{
    ADD(arguments, "--unshare-user", "--uid", "0", "--gid", "0", "--cap-drop", "ALL");
    ADD(arguments, "--bind", ROOT_MOUNTED, "/");
    add_scratch(arguments, options->memory_mb);
    ADD(arguments, "--ro-bind", ROOT_SHIM, INIT_PATH);
}

GStrv bubblewrap_arguments(const struct bubblewrap_options *options, const char *argument)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_autofree char *hostname = g_strndup(options->hostname, HOST_NAME_MAX);

    ADD(arguments, options->bwrap, "--die-with-parent", "--as-pid-1", "--unshare-pid",
        "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", hostname);
    if (!options->network)
        ADD(arguments, "--unshare-net");
    if (options->own_root)
        use_own_root(arguments, options);
    else
        use_hosts_root(arguments, options);
    ADD(arguments, "--chdir", "/", INIT_PATH, argument);
    return g_strv_builder_end(arguments);
}
