#include "agent/drivers/cgroup.h"

#include "agent/fail.h"
#include "base/log.h"
#include "shim/protocol.h"
#include "shim/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PERIOD_US = 100000, QUOTA_MIN_US = 1000, TASKS_MAX = 4096 };

G_GNUC_PRINTF(3, 4)
static bool set(const char *directory, const char *file, const char *format, ...)
{
    g_autofree char *path = g_build_filename(directory, file, NULL);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    va_list arguments;
    va_start(arguments, format);
    bool written = fd >= 0 && vdprintf(fd, format, arguments) > 0;
    va_end(arguments);
    close_fd(&fd);
    return written;
}

static bool make_directory(const char *path)
{
    return mkdir(path, ACCESSPERMS & ~(S_IWGRP | S_IWOTH)) == 0 || errno == EEXIST;
}

static bool can_start_in(const char *directory)
{
    pid_t pid = fork_into(directory, 0);
    if (pid == 0)
        _exit(EXIT_SUCCESS);
    return pid > 0 && waitpid(pid, NULL, 0) == pid;
}

/* Gives the reason why limits cannot be enforced, or NULL. */
static char *take_root(struct cgroups *cgroups, const char *root)
{
    struct statfs filesystem;
    if (!root)
        return g_strdup("no --cgroup was given");
    if (statfs(root, &filesystem) < 0 || filesystem.f_type != CGROUP2_SUPER_MAGIC)
        return g_strdup_printf("%s is not a cgroup v2 directory", root);
    cgroups->shims = g_build_filename(root, "shims", NULL);
    if (!make_directory(cgroups->shims) || !can_start_in(cgroups->shims))
        return g_strdup_printf("cannot start a process under %s: %s", root, g_strerror(errno));

    cgroups->root = root;
    cgroups->limits_memory = set(root, "cgroup.subtree_control", "+memory");
    cgroups->limits_cpu = set(root, "cgroup.subtree_control", "+cpu");
    cgroups->limits_pids = set(root, "cgroup.subtree_control", "+pids");
    if (cgroups->limits_cpu && cgroups->limits_memory)
        return NULL;
    return g_strdup_printf("cannot enable the %s controller in %s, which must have it delegated "
                           "and hold no process itself",
                           cgroups->limits_memory ? "cpu" : "memory", root);
}

void cgroups_open(struct cgroups *cgroups, const char *root)
{
    *cgroups = (struct cgroups){ 0 };
    g_autofree char *reason = take_root(cgroups, root);
    if (reason)
        log_warn("CPU and memory limits are not enforced", "reason", reason);
    else
        log_info("CPU and memory limits are enforced", "cgroup", root);
}

void cgroups_close(struct cgroups *cgroups)
{
    g_free(cgroups->shims);
}

char *cgroup_create(const struct cgroups *cgroups, const char *name, double cpu, int64_t memory_mb,
                    GError **error)
{
    g_autofree char *path = g_build_filename(cgroups->root, name, NULL);
    double quota_us = MAX(QUOTA_MIN_US, cpu * PERIOD_US);
    if (!make_directory(path) ||
        (cgroups->limits_cpu && !set(path, "cpu.max", "%.0f %d", quota_us, PERIOD_US)) ||
        (cgroups->limits_memory && !set(path, "memory.max", "%lldM", (long long)memory_mb)) ||
        (cgroups->limits_pids && !set(path, "pids.max", "%d", TASKS_MAX))) {
        agent_fail(error, "cannot set up the cgroup %s: %s", path, g_strerror(errno));
        return NULL;
    }
    set(path, "memory.swap.max", "0"); /* missing where the kernel counts no swap */
    return g_steal_pointer(&path);
}

/* Whether memory.events lacks the line that says that something has never happened. */
static bool has_happened(const struct cgroups *cgroups, const char *name, const char *never)
{
    if (!cgroups->limits_memory)
        return false;
    g_autofree char *path = g_build_filename(cgroups->root, name, "memory.events", NULL);
    g_autofree char *events = NULL;
    return g_file_get_contents(path, &events, NULL, NULL) && !strstr(events, never);
}

bool cgroup_ran_out_of_memory(const struct cgroups *cgroups, const char *name)
{
    return has_happened(cgroups, name, "\noom_kill 0\n");
}

bool cgroup_reached_its_limit(const struct cgroups *cgroups, const char *name)
{
    return has_happened(cgroups, name, "\nmax 0\n");
}

void cgroup_remove(const struct cgroups *cgroups, const char *name)
{
    if (!cgroups->root)
        return;
    g_autofree char *path = g_build_filename(cgroups->root, name, NULL);
    if (rmdir(path) < 0 && errno == EBUSY && set(path, "cgroup.kill", "1"))
        rmdir(path);
}
