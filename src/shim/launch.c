#include "shim/launch.h"

#include "shim/protocol.h"
#include "shim/spec.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t fork_into(const char *cgroup, uint64_t flags)
{
    if (!cgroup && !flags)
        return fork();

    int directory = cgroup ? open(cgroup, O_PATH | O_CLOEXEC) : -1;
    if (cgroup && directory < 0)
        return -1;
    struct clone_args arguments = {
        .flags = flags | (cgroup ? CLONE_INTO_CGROUP : 0),
        .exit_signal = SIGCHLD,
        .cgroup = cgroup ? directory : 0,
    };
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    close_fd(&directory);
    return pid;
}

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;
    close_fd(&fd);
    return written;
}

static bool map_to_itself(const char *path, unsigned id)
{
    char line[32];
    snprintf(line, sizeof line, "%u %u 1", id, id);
    return write_setting(path, line);
}

/* Like fork_into, but the child is PID 1 and has a /proc to match. */
static pid_t fork_namespace(const char *cgroup)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t pid = fork_into(cgroup, CLONE_NEWPID | CLONE_NEWNS | (uid ? CLONE_NEWUSER : 0));
    if (pid != 0)
        return pid;

    bool mapped = uid == 0 || (write_setting("/proc/self/setgroups", "deny") &&
                               map_to_itself("/proc/self/uid_map", uid) &&
                               map_to_itself("/proc/self/gid_map", gid));
    if (!mapped || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0) {
        warn("cannot set up a PID namespace");
        _exit(EXIT_FAILURE);
    }
    return 0;
}

bool launch_can_take_namespace(void)
{
    int status;
    pid_t pid = fork_namespace(NULL);
    if (pid == 0)
        _exit(EXIT_SUCCESS);
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

void make_directories(const char *path)
{
    char partial[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(partial, sizeof partial, "%.*s", (int)(end - path), path);
        mkdir(partial, S_IRWXU);
    }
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

static void become_init(int control)
{
    char *own[] = { "tenure-shim", "--init", NULL };
    /* If the shim dies, the sandbox must too. Killing init does that in a PID namespace. Without
     * one, init has to do the killing, so it is woken in case it was frozen. */
    prctl(PR_SET_PDEATHSIG, isolation_is("none") ? SIGCONT : SIGKILL);
    if (!share_listener() || dup2(control, SHIM_SOCKET_FD) < 0 || !open_logs() ||
        fcntl(SHIM_SPEC_FD, F_SETFD, 0) < 0)
        return;

    if (isolation_is("bubblewrap")) {
        char **wrapper = spec_list("wrapper");
        execv(wrapper[0], wrapper);
    } else if (isolation_is("none") || hide_paths()) {
        execv("/proc/self/exe", own);
    }
}

int launch_init(void)
{
    int control[2] = { -1, -1 };
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) == 0) {
        const char *cgroup = spec_text("cgroup");
        pid = isolation_is("namespace") ? fork_namespace(cgroup) : fork_into(cgroup, 0);
    }
    if (pid == 0)
        become_init(control[1]);
    if (pid <= 0) {
        warn("cannot launch the sandbox");
        close_fd(&control[0]);
    }
    if (pid == 0)
        _exit(EXIT_FAILURE);

    close_fd(&control[1]);
    return control[0];
}
