#include "stream/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static bool choose_hidden_name(struct whole_file *file)
{
    uint64_t random = 0;
    if (getentropy(&random, sizeof random) < 0)
        return false;
    snprintf(file->hidden_name, sizeof file->hidden_name, ".tenure-%016" PRIx64, random);
    return true;
}

bool whole_file_open(struct whole_file *file, int directory)
{
    *file = (struct whole_file){ -1, directory };
    if (!choose_hidden_name(file))
        return false;

    file->fd = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file->fd < 0 && errno == EOPNOTSUPP) {
        file->fd = openat(directory, file->hidden_name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
                          S_IRUSR | S_IWUSR);
        file->is_named = file->fd >= 0;
    }
    return file->fd >= 0;
}

bool whole_file_commit(struct whole_file *file, const char *name, mode_t mode)
{
    char self[sizeof "/proc/self/fd/2147483647"];
    snprintf(self, sizeof self, "/proc/self/fd/%d", file->fd);
    if (fchmod(file->fd, mode) < 0 && errno != EPERM) /* as on a file system without modes */
        return false;
    if (!file->is_named &&
        linkat(AT_FDCWD, self, file->directory, file->hidden_name, AT_SYMLINK_FOLLOW) < 0)
        return false;
    file->is_named = true;

    /* Some file systems report a full disk only now. And no program can run while it is open. */
    int fd = file->fd;
    file->fd = -1;
    if (close(fd) < 0 || renameat(file->directory, file->hidden_name, file->directory, name) < 0)
        return false;
    file->is_named = false;
    return true;
}

void whole_file_close(struct whole_file *file)
{
    int cause = errno;
    /* Under fuse-overlayfs, a file that has filled the disk leaves no room to remove it. */
    if (file->fd >= 0 && file->is_named && ftruncate(file->fd, 0) < 0)
        errno = cause;
    if (file->fd >= 0)
        close(file->fd);
    if (file->is_named)
        unlinkat(file->directory, file->hidden_name, 0);
    errno = cause;
}

bool whole_file_link(int target_directory, const char *target, int directory, const char *name)
{
    struct whole_file link = { -1, directory };
    link.is_named = choose_hidden_name(&link) &&
                    (target_directory < 0
                         ? symlinkat(target, directory, link.hidden_name)
                         : linkat(target_directory, target, directory, link.hidden_name, 0)) == 0;
    bool linked = link.is_named && renameat(directory, link.hidden_name, directory, name) == 0;
    /* Even a rename that succeeds leaves the hidden name, if both were of one file. */
    whole_file_close(&link);
    return linked;
}
