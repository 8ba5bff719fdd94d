#include "shim/launch.h"

#include "shim/disk.h"
#include "shim/network.h"
#include "shim/protocol.h"
#include "shim/root.h"
#include "shim/setup.h"
#include "shim/spec.h"
#include "shim/tree.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NETWORK_LIMIT_MS = 20000 };

static bool map_to_itself(const char *path, unsigned id)
{
    char line[32];
    snprintf(line, sizeof line, "%u %u 1", id, id);
    return write_setting(path, line);
}

/* Like fork_into. Anyone but root needs a user namespace to make others in, so gets one too. */
static pid_t fork_with_rights(const char *cgroup, uint64_t flags)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t pid = fork_into(cgroup, flags | (uid ? CLONE_NEWUSER : 0));
    if (pid == 0 && uid != 0)
        must(write_setting("/proc/self/setgroups", "deny") &&
                 map_to_itself("/proc/self/uid_map", uid) &&
                 map_to_itself("/proc/self/gid_map", gid),
             "set up a user namespace");
    return pid;
}

pid_t fork_namespace(const char *cgroup)
{
    pid_t pid = fork_with_rights(cgroup, CLONE_NEWPID | CLONE_NEWNS);
    if (pid == 0)
        must(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
                 mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0,
             "set up a PID namespace");
    return pid;
}

bool launch_can_take_namespace(void)
{
    int status;
    pid_t pid = fork_namespace(NULL);
    if (pid == 0)
        _exit(EXIT_SUCCESS);
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

/* Covers the agent's secrets and every shim's socket, and puts the working directory back. */
static bool hide_paths(void)
{
    const char *workdir = spec_text("workdir");
    if (chdir(workdir) < 0)
        return false;
    for (char **path = spec_list("hide"); *path; path++) {
        if (mount("tmpfs", *path, "tmpfs", 0, "size=64k,mode=700") == 0 || errno == ENOENT)
            continue;
        if (mount("/dev/null", *path, NULL, MS_BIND, NULL) < 0)
            return false;
    }
    make_directories(workdir);
    return mount(".", workdir, NULL, MS_BIND, NULL) == 0;
}

static bool isolation_is(const char *name)
{
    return strcmp(spec_text("isolation"), name) == 0;
}

/* An agent takes a copy for gone once nothing listens on its socket, and then removes its directory
 * and cgroup. If the shim is killed, that must wait until init has run the template's stop hook.
 * So init keeps the socket open too. The exception is an init that the cgroup's freezer may have
 * frozen, which would keep it open for ever. */
static bool share_listener(void)
{
    bool needed = spec_text("stop") && (spec_text("freeze") || !spec_text("cgroup"));
    return !needed || dup2(SHIM_SOCKET_FD, SHIM_LISTENER_FD) >= 0;
}

static bool open_log(const char *name, int fd)
{
    int log = open(name, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    return log == fd || (log >= 0 && dup2(log, fd) >= 0 && close(log) == 0);
}

static bool open_logs(void)
{
    return open_log(SHIM_LOG, SHIM_LOG_FD) && open_log(SHIM_STDOUT_LOG, SHIM_STDOUT_LOG_FD) &&
           open_log(SHIM_STDERR_LOG, SHIM_STDERR_LOG_FD);
}

/* If the shim dies, the sandbox must too. Killing init does that in a PID namespace. Without one,
 * init has to do the killing, so it is woken in case it was frozen. */
static void follow_shim(void)
{
    prctl(PR_SET_PDEATHSIG, isolation_is("none") ? SIGCONT : SIGKILL);
}

static bool has_surroundings(void)
{
    return spec_text("pasta") || spec_text("disk_mb") || spec_text("rootfs");
}

/* Under bubblewrap, surroundings get a PID namespace around the sandbox's own, whose first process
 * becomes bwrap. So the programs that serve them end when that does, however it ends. */
static pid_t fork_sandbox(void)
{
    const char *cgroup = spec_text("cgroup");
    if (isolation_is("namespace") || (isolation_is("bubblewrap") && has_surroundings()))
        return fork_namespace(cgroup);
    return has_surroundings() ? fork_with_rights(cgroup, 0) : fork_into(cgroup, 0);
}

static void build_surroundings(int network_ready)
{
    if (spec_text("pasta"))
        network_enter(network_ready);
    if (spec_text("disk_mb"))
        disk_mount(&(struct disk){ spec_text("work"), spec_number("disk_mb", 0),
                                   spec_text("mke2fs"), spec_text("disk_service"),
                                   spec_text("fuse2fs") });
    if (spec_text("rootfs"))
        root_mount();
}

static int move_fd(int fd, int least)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, least);
    close(fd);
    return moved;
}

static void become_init(int control, int network_ready)
{
    char *own[] = { "tenure-shim", "--init", NULL };
    follow_shim();
    if (network_ready >= 0) /* out of the way of the descriptors that init starts with */
        network_ready = move_fd(network_ready, SHIM_STDERR_LOG_FD + 1);
    if (!share_listener() || dup2(control, SHIM_SOCKET_FD) < 0 || !open_logs() ||
        fcntl(SHIM_SPEC_FD, F_SETFD, 0) < 0)
        return;
    build_surroundings(network_ready);
    follow_shim(); /* a change of user undoes it */

    if (isolation_is("bubblewrap")) {
        char **wrapper = spec_list("wrapper");
        execv(wrapper[0], wrapper);
    } else if (isolation_is("none") || hide_paths()) {
        execv("/proc/self/exe", own);
    }
}

/* The network is set up while bubblewrap works. Whatever fails there has said why. */
static bool await_network(int ready)
{
    char byte;
    if (poll(&(struct pollfd){ ready, POLLIN }, 1, NETWORK_LIMIT_MS) == 1)
        return read(ready, &byte, 1) == 1;
    warnx("the private network took too long to set up");
    return false;
}

int launch_init(void)
{
    int control[2] = { -1, -1 }, network[2] = { -1, -1 };
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) == 0 &&
        (!spec_text("pasta") || pipe2(network, O_CLOEXEC) == 0))
        pid = fork_sandbox();
    if (pid == 0)
        become_init(control[1], network[1]);
    if (pid <= 0)
        warn("cannot launch the sandbox");
    if (pid == 0)
        _exit(EXIT_FAILURE);

    close_fd(&control[1]);
    close_fd(&network[1]);
    if (spec_text("rootfs"))
        root_hold();
    if (pid < 0 || (network[0] >= 0 && !await_network(network[0]))) {
        tree_kill();
        close_fd(&control[0]);
    }
    close_fd(&network[0]);
    return control[0];
}
