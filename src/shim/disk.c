#include "shim/disk.h"

#include "shim/protocol.h"
#include "shim/setup.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/loop.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* In the directory, and hidden from the sandbox by the mount itself. */
#define DISK_IMAGE "disk"

#define SERVICES_MKE2FS "/sbin/mke2fs"

enum { BLOCK_BYTES = 4096, LOOP_TRIES = 1000, SIZE_MAX_MB = 1000000000, SERVICE_LIMIT_MS = 20000 };

/* A disk does not outlive a reboot, so it needs no journal and no spare superblocks. Without those
 * it takes a few milliseconds to make, at any size. If no blocks were reserved, fuse2fs would hold
 * back a tenth. */
static void format(int image, int64_t size_mb, const char *mke2fs, uid_t uid, gid_t gid)
{
    char extended[128];
    must(image >= 0 && ftruncate(image, size_mb << 20) == 0, "create the disk's file");
    snprintf(extended, sizeof extended,
             "lazy_itable_init=1,nodiscard,num_backup_sb=0,root_owner=%u:%u", uid, gid);
    program_run((const char *[]){ mke2fs, "-qF", "-text4", "-b4096", "-I256", "-i8192", "-m0.1",
                                  "-O^has_journal,^resize_inode,sparse_super2", "-E", extended,
                                  "/proc/self/fd/0", NULL },
                image, -1);
}

static int mount_device(const char *path)
{
    int context = fsopen("ext4", FSOPEN_CLOEXEC);
    bool made = context >= 0 && fsconfig(context, FSCONFIG_SET_STRING, "source", path, 0) == 0 &&
                fsconfig(context, FSCONFIG_SET_FLAG, "noinit_itable", NULL, 0) == 0 &&
                fsconfig(context, FSCONFIG_SET_FLAG, "nobarrier", NULL, 0) == 0 &&
                fsconfig(context, FSCONFIG_SET_FLAG, "discard", NULL, 0) == 0 &&
                fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0;
    int mounted =
        made ? fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV) : -1;
    must(mounted >= 0, "mount the disk");
    close(context);
    unlinkat(mounted, "lost+found", AT_REMOVEDIR);
    return mounted;
}

/* Gives a mount that has no place yet. Direct I/O keeps the host from caching each block twice. */
static int mount_by_loop(int image)
{
    struct loop_config config = { image, BLOCK_BYTES,
                                  .info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO };
    char path[32];
    int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC), device = -1;
    must(control >= 0, "open /dev/loop-control");
    for (int tries = 1; device < 0; tries++) {
        snprintf(path, sizeof path, "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
        device = open(path, O_RDWR | O_CLOEXEC);
        if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) == 0)
            break;
        must(errno == EBUSY && tries < LOOP_TRIES, "set up a loop device"); /* another took it */
        close_fd(&device);
    }
    int mounted = mount_device(path);
    close(device);
    close(control);
    return mounted;
}

/* All files are shown as the caller's, since no other user is known in its namespace. */
static void mount_by_fuse(const struct disk *disk, const char *image)
{
    char options[160];
    snprintf(options, sizeof options,
             "no_default_opts,fakeroot,default_permissions,nonempty,use_ino,big_writes,"
             "attr_timeout=0,fsname=disk,uid=%u,gid=%u",
             geteuid(), getegid());
    must(access("/dev/fuse", R_OK | W_OK) == 0, "use /dev/fuse");
    program_run((const char *[]){ disk->fuse2fs, image, disk->directory, "-o", options, NULL }, -1,
                -1);
    char litter[PATH_MAX];
    snprintf(litter, sizeof litter, "%s/lost+found", disk->directory);
    rmdir(litter);
}

static bool await_message(int socket, void *message, size_t size, struct shim_fds *fds)
{
    return poll(&(struct pollfd){ socket, POLLIN }, 1, SERVICE_LIMIT_MS) == 1 &&
           shim_receive(socket, message, size, fds) == RECEIPT_MESSAGE;
}

static int mount_by_service(const struct disk *disk)
{
    struct sockaddr_un address = { AF_UNIX };
    struct shim_fds answer = { 0 };
    int64_t size_mb = disk->size_mb;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", disk->service);
    int service = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    must(service >= 0 && connect(service, (struct sockaddr *)&address, sizeof address) == 0 &&
             shim_send(service, &size_mb, sizeof size_mb, NULL),
         "reach the disk service");
    if (!await_message(service, &size_mb, sizeof size_mb, &answer) || answer.count != 1) {
        warnx("the disk service made no disk; its log says why");
        _exit(EXIT_FAILURE);
    }
    close(service);
    return answer.fd[0];
}

void disk_serve(void)
{
    struct ucred caller;
    int64_t size_mb = 0;
    must(getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &caller,
                    &(socklen_t){ sizeof caller }) == 0,
         "tell who is calling");
    if (!await_message(STDIN_FILENO, &size_mb, sizeof size_mb, NULL) || size_mb < 1 ||
        size_mb > SIZE_MAX_MB)
        errx(EXIT_FAILURE, "the caller named no possible size");
    int image = open(".", O_RDWR | O_TMPFILE | O_CLOEXEC, S_IRUSR | S_IWUSR);
    format(image, size_mb, SERVICES_MKE2FS, caller.uid, caller.gid);
    struct shim_fds answer = { { mount_by_loop(image) }, 1 };
    must(shim_send(STDIN_FILENO, &size_mb, sizeof size_mb, &answer), "hand the disk over");
    _exit(EXIT_SUCCESS);
}

static void put_in_place(int mounted, const char *directory)
{
    must(move_mount(mounted, "", AT_FDCWD, directory, MOVE_MOUNT_F_EMPTY_PATH) == 0,
         "mount the disk");
    close(mounted);
}

void disk_mount(const struct disk *disk)
{
    if (disk->service) {
        put_in_place(mount_by_service(disk), disk->directory);
        return;
    }
    char path[PATH_MAX];
    struct stat owner;
    must(stat(disk->directory, &owner) == 0, "use the working directory");
    snprintf(path, sizeof path, "%s/" DISK_IMAGE, disk->directory);
    int image = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    format(image, disk->size_mb, disk->mke2fs, owner.st_uid, owner.st_gid);
    if (disk->fuse2fs)
        mount_by_fuse(disk, path);
    else
        put_in_place(mount_by_loop(image), disk->directory);
    close(image);
}
