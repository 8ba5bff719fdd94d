#include "shim/setup.h"

#include "shim/protocol.h"

#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMPLAINT_MAX_BYTES = 100 }; /* so that a sandbox's detail has room for it */

void give_up(const char *what)
{
    warn("cannot %s", what);
    _exit(EXIT_FAILURE);
}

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

void make_directories(const char *path)
{
    char partial[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(partial, sizeof partial, "%.*s", (int)(end - path), path);
        mkdir(partial, S_IRWXU);
    }
}

bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;
    close_fd(&fd);
    return written;
}

static bool map_id(pid_t child, const char *file, unsigned inner, unsigned outer)
{
    char path[64], line[32];
    snprintf(path, sizeof path, "/proc/%d/%s", child, file);
    snprintf(line, sizeof line, "%u %u 1", inner, outer);
    return write_setting(path, line);
}

void map_ids(pid_t child, uid_t inner_uid, gid_t inner_gid, uid_t uid, gid_t gid)
{
    must(child > 0 && map_id(child, "uid_map", inner_uid, uid) &&
             map_id(child, "gid_map", inner_gid, gid),
         "make a user namespace");
}

void become_user(uid_t uid, gid_t gid)
{
    must(setgroups(0, NULL) == 0 && setgid(gid) == 0 && setuid(uid) == 0, "change user");
}

/* Only root keeps its capabilities across exec unasked. */
static void pass_capabilities_on(void)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (geteuid() == 0 || syscall(SYS_capget, &header, sets) < 0)
        return;
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        sets[i].inheritable = sets[i].permitted;
    syscall(SYS_capset, &header, sets);
    for (int capability = 0; capability <= CAP_LAST_CAP; capability++)
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0);
}

static _Noreturn void become_program(const char *const *argv, int input, int output, int network)
{
    if (input >= 0)
        dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    must(network < 0 || setns(network, CLONE_NEWNET) == 0, "enter the private network");
    closefrom(STDERR_FILENO + 1);
    pass_capabilities_on();
    execve(argv[0], (char *const *)argv, (char *[]){ NULL });
    warn("cannot run %s", argv[0]);
    _exit(EXIT_FAILURE);
}

void program_run(const char *const *argv, int input, int network)
{
    int status = 0, output = memfd_create("output", MFD_CLOEXEC);
    pid_t pid = output < 0 ? -1 : fork();
    if (pid == 0)
        become_program(argv, input, output, network);
    must(pid > 0 && waitpid(pid, &status, 0) == pid, "run a program");
    if (status != 0) {
        char complaint[COMPLAINT_MAX_BYTES];
        ssize_t size = pread(output, complaint, sizeof complaint, 0);
        warnx("%s failed: %.*s", basename(argv[0]), size > 0 ? (int)size : 0, complaint);
        _exit(EXIT_FAILURE);
    }
    close(output);
}
