#include "shim/root.h"

#include "shim/protocol.h"
#include "shim/setup.h"
#include "shim/spec.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TREE ROOT_STAGE "/tree"
#define WORK ROOT_STAGE "/work"
#define LAYER WORK "/layer"
#define LAYERS "lowerdir=" TREE ",upperdir=" LAYER ",workdir=" WORK "/scratch"

enum { DIRECTORY_MODE = 0755, FILE_MODE = 0644 };

void root_hold(void)
{
    flock(open(spec_text("rootfs"), O_RDONLY | O_DIRECTORY | O_CLOEXEC), LOCK_SH | LOCK_NB);
}

static uid_t owner(void)
{
    return spec_number("root_owner", geteuid());
}

static gid_t owners_group(void)
{
    return spec_number("root_owner", getegid());
}

static int take_mount(const char *path, const char *what)
{
    int fd = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    must(fd >= 0, what);
    return fd;
}

static void put_mount(int fd, const char *path, mode_t type)
{
    must((type == S_IFDIR ? mkdir(path, DIRECTORY_MODE) : mknod(path, type, 0)) == 0 &&
             move_mount(fd, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) == 0,
         "lay out the root");
    close(fd);
}

/* Shows the files of the tree's owner as the workload's, without touching them. */
static void lend_tree(int tree)
{
    struct stat top;
    must(fstat(tree, &top) == 0, "look at rootfs");
    if (top.st_uid == owner() && top.st_gid == owners_group())
        return;
    pid_t holder = fork_into(NULL, CLONE_NEWUSER);
    if (holder == 0) {
        for (;;)
            pause();
    }
    map_ids(holder, top.st_uid, top.st_gid, owner(), owners_group());
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/ns/user", holder);
    int mapping = open(path, O_RDONLY | O_CLOEXEC);
    struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = mapping };
    must(mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change) == 0,
         "map the owner of rootfs here, so give its files to nobody:nogroup");
    close(mapping);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
}

static void add_directory(const char *path)
{
    must((mkdir(path, DIRECTORY_MODE) == 0 || errno == EEXIST) &&
             chown(path, owner(), owners_group()) == 0,
         "make the writable layer");
}

static void add_file(const char *path, const char *text)
{
    if (!text)
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_MODE);
    must(fd >= 0 && write(fd, text, strlen(text)) >= 0 && fchown(fd, owner(), owners_group()) == 0,
         "make the writable layer");
    close(fd);
}

/* These are made before the layers are joined. So they cover whatever the tree has in their place,
 * and no link of the tree's is ever followed on the host. */
static void fill_layer(void)
{
    static const char *const directories[] = {
        WORK "/scratch", LAYER,        LAYER "/dev",       LAYER "/etc",
        LAYER "/proc",   LAYER "/tmp", LAYER "/workspace", NULL,
    };
    for (const char *const *path = directories; *path; path++)
        add_directory(*path);
    add_file(LAYER "/etc/hosts", spec_text("hosts"));
    add_file(LAYER "/etc/resolv.conf", spec_text("resolver"));
    add_file(LAYER INIT_PATH, "");
}

/* The kernel takes no writable layer on fuse2fs. Without `volatile`, each sandbox's end would sync
 * the host's whole file system. */
static void join_layers(void)
{
    const char *by_fuse = spec_text("fuse_overlayfs");
    must(mkdir(ROOT_MOUNTED, DIRECTORY_MODE) == 0, "lay out the root");
    if (by_fuse)
        program_run((const char *[]){ by_fuse, "-o", LAYERS ",fsync=0", ROOT_MOUNTED, NULL }, -1,
                    -1);
    else
        must(mount("overlay", ROOT_MOUNTED, "overlay", MS_NOSUID | MS_NODEV,
                   LAYERS ",volatile,userxattr") == 0,
             "mount an overlay of rootfs and the state directory");
}

void root_mount(void)
{
    umask(S_IWGRP | S_IWOTH);
    int tree = take_mount(spec_text("rootfs"), "use rootfs");
    int work = take_mount(spec_text("work"), "use the working directory");
    int shim = take_mount(spec_text("shim"), "use tenure-shim");
    if (spec_text("root_owner"))
        lend_tree(tree);
    must(mount("tmpfs", ROOT_STAGE, "tmpfs", 0, "size=64k,mode=755") == 0, "lay out the root");
    put_mount(tree, TREE, S_IFDIR);
    put_mount(work, WORK, S_IFDIR);
    put_mount(shim, ROOT_SHIM, S_IFREG);
    fill_layer();
    join_layers();
    if (spec_text("root_owner"))
        become_user(owner(), owners_group());
}
