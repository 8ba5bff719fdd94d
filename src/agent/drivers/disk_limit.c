#include "agent/drivers/disk_limit.h"

#include "base/log.h"
#include "shim/disk.h"
#include "shim/launch.h"
#include "shim/protocol.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRIAL_MB = 4, COMPLAINT_MAX_BYTES = 256 };

int64_t disk_size_mb(const char *directory)
{
    struct statvfs disk;
    if (statvfs(directory, &disk) < 0)
        return 0;
    return (int64_t)((disk.f_blocks - disk.f_bfree + disk.f_bavail) * disk.f_frsize >> 20);
}

/* Gives the reason why it failed, or NULL. */
static char *try_disk(const struct disk *disk)
{
    int status = 0, errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid = errors < 0 ? -1 : fork_namespace(NULL);
    if (pid == 0) {
        dup2(errors, STDERR_FILENO);
        disk_mount(disk);
        _exit(EXIT_SUCCESS);
    }
    char complaint[COMPLAINT_MAX_BYTES] = "";
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        g_snprintf(complaint, sizeof complaint, "cannot make namespaces: %s", g_strerror(errno));
    else if (status != 0 && pread(errors, complaint, sizeof complaint - 1, 0) <= 0)
        g_snprintf(complaint, sizeof complaint, "a disk cannot be mounted");
    close_fd(&errors);
    return *complaint ? g_strdup(g_strstrip(complaint)) : NULL;
}

static char *find_obstacle(enum disk_means means, const struct agent_options *options,
                           const struct tools *tools, const char *scratch)
{
    if (options->driver != DRIVER_BUBBLEWRAP)
        return g_strdup("the process driver shares the host's files");
    if (!tools->mke2fs)
        return g_strdup("install e2fsprogs");
    if (means == DISK_BY_FUSE && (!tools->fuse2fs || !tools->fuse_overlayfs))
        return g_strdup("install fuse2fs and fuse-overlayfs");
    g_autofree char *directory = g_build_filename(scratch, "disk-XXXXXX", NULL);
    if (!g_mkdtemp(directory))
        return g_strdup_printf("cannot write in %s: %s", scratch, g_strerror(errno));
    return try_disk(&(struct disk){ directory, TRIAL_MB, tools->mke2fs,
                                    means == DISK_BY_SERVICE ? options->disk_socket : NULL,
                                    means == DISK_BY_FUSE ? tools->fuse2fs : NULL });
}

enum disk_means disk_find_means(const struct agent_options *options, const struct tools *tools,
                                const char *scratch)
{
    enum disk_means means = geteuid() == 0         ? DISK_BY_LOOP
                            : options->disk_socket ? DISK_BY_SERVICE
                                                   : DISK_BY_FUSE;
    g_autofree char *reason = find_obstacle(means, options, tools, scratch);
    if (reason && means == DISK_BY_SERVICE) {
        log_info("not using the disk service", "socket", options->disk_socket, "reason", reason);
        g_free(reason);
        means = DISK_BY_FUSE;
        reason = find_obstacle(means, options, tools, scratch);
    }
    if (reason)
        log_warn("disk limits are not enforced", "reason", reason);
    else
        log_info("disk limits are enforced", "by", means == DISK_BY_FUSE ? "FUSE" : "loop devices");
    return reason ? DISK_UNLIMITED : means;
}
