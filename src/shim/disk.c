#include "shim/disk.h"

#include "shim/protocol.h"
#include "shim/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* In the directory, and hidden from the sandbox by the mount itself. */
#define DISK_IMAGE "disk"

enum { BLOCK_BYTES = 4096, LOOP_TRIES = 1000 };

/* A disk does not outlive a reboot, so it needs no journal and no spare superblocks. Without those
 * it takes a few milliseconds to make, at any size. */
static void format(const struct disk *disk, const char *image, const struct stat *owner)
{
    char extended[128];
    snprintf(extended, sizeof extended,
             "lazy_itable_init=1,nodiscard,num_backup_sb=0,root_owner=%u:%u", owner->st_uid,
             owner->st_gid);
    program_run((const char *[]){ disk->mke2fs, "-qF", "-text4", "-b4096", "-I256", "-i8192", "-m0",
                                  "-O^has_journal,^resize_inode,sparse_super2", "-E", extended,
                                  image, NULL },
                -1, -1);
}

/* Direct I/O keeps the host from caching each block a second time. */
static void mount_by_loop(int image, const char *directory)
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
    must(mount(path, directory, "ext4", MS_NOSUID | MS_NODEV, "noinit_itable,nobarrier,discard") ==
             0,
         "mount the disk");
    close(device);
    close(control);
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
}

void disk_mount(const struct disk *disk)
{
    char path[PATH_MAX];
    struct stat owner;
    snprintf(path, sizeof path, "%s/" DISK_IMAGE, disk->directory);
    int image = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    must(image >= 0 && ftruncate(image, disk->size_mb << 20) == 0 &&
             stat(disk->directory, &owner) == 0,
         "create the disk's file");
    format(disk, path, &owner);
    if (disk->fuse2fs)
        mount_by_fuse(disk, path);
    else
        mount_by_loop(image, disk->directory);
    close(image);
    snprintf(path, sizeof path, "%s/lost+found", disk->directory);
    rmdir(path);
}
