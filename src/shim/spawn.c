#include "shim/spawn.h"

#include "shim/setup.h"
#include "shim/spec.h"

#include <err.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

int exit_code_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static bool drop_privileges(void)
{
    /* This ends at the last capability, or at once for a user who may not shrink the set. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
        capability++;

    int64_t uid = spec_number("uid", -1);
    if (uid >= 0 && (setgroups(0, NULL) < 0 || setgid(uid) < 0 || setuid(uid) < 0))
        return false;

    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

bool spawn_filter(const char *digits)
{
    if (!digits)
        return true;
    size_t size = strlen(digits) / 2;
    unsigned char *bytes = malloc(size);
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = strtoul((char[]){ digits[2 * i], digits[2 * i + 1], '\0' }, NULL, 16);
    struct sock_fprog filter = { size / sizeof(struct sock_filter), (void *)bytes };
    bool loaded = bytes && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
    free(bytes);
    return loaded;
}

/* An image may name a directory that it lacks. It is made as the workload, and inside. */
static bool enter_workdir(const char *path)
{
    if (chdir(path) == 0)
        return true;
    if (spec_text("wrapper"))
        make_directories(path);
    return chdir(path) == 0;
}

bool spawn_enter(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    umask(S_IWGRP | S_IWOTH);

    if (!spec_text("exec") && !drop_privileges()) {
        warn("cannot give up privileges");
        return false;
    }
    if (!spawn_filter(spec_text("seccomp"))) {
        warn("cannot filter system calls");
        return false;
    }
    if (!enter_workdir(spec_text("workdir"))) {
        warn("cannot enter the working directory");
        return false;
    }
    return true;
}

int spawn_execute(char *const *argv)
{
    environ = spec_list("env");
    execvp(argv[0], argv);
    int code = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    warn("cannot run %s", argv[0]);
    return code;
}

int become_shell(const char *line, const char *argument)
{
    const char *argv[] = { "/bin/sh", "-c", "--", line, "sh", argument, NULL };
    return spawn_enter() ? spawn_execute((char *const *)argv) : EXIT_CANNOT_RUN;
}
