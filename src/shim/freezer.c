#include "shim/freezer.h"

#include "shim/protocol.h"
#include "shim/setup.h"
#include "shim/spawn.h"
#include "shim/spec.h"
#include "shim/tree.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RETRY_MAX_S = 10 };

static bool run_hook(const char *name, bool urgent)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(become_shell(spec_text(name), NULL));
    if (pid < 0)
        return false;

    int limit_ms = urgent ? SHIM_FREEZE_MS : SHIM_HOOK_MS;
    struct pollfd exited = { pidfd_open(pid, 0), POLLIN };
    if (poll(&exited, 1, limit_ms) <= 0) {
        warnx("the template's %s command took more than %d ms", name, limit_ms);
        kill(-pid, SIGKILL);
        kill(pid, SIGKILL);
    }
    close_fd(&exited.fd);

    int status = 0;
    waitpid(pid, &status, 0);
    if (status != 0)
        warnx("the template's %s command ended with status %d", name, exit_code_of(status));
    return status == 0;
}

static bool set_cgroup(const char *file, char value)
{
    char path[PATH_MAX];
    if (!spec_text("cgroup"))
        return false;
    snprintf(path, sizeof path, "%s/%s", spec_text("cgroup"), file);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && write(fd, &value, 1) == 1;
    close_fd(&fd);
    return written;
}

enum freezer freezer_freeze(bool urgent)
{
    if (spec_text("freeze"))
        return run_hook("freeze", urgent) ? FREEZER_TEMPLATE : FREEZER_NONE;
    if (set_cgroup("cgroup.freeze", '1'))
        return FREEZER_CGROUP;
    return tree_stop() != TREE_STILL_RUNS ? FREEZER_SIGNALS : FREEZER_NONE;
}

bool freezer_thaw(enum freezer freezer, bool urgent)
{
    if (freezer == FREEZER_TEMPLATE)
        return run_hook("thaw", urgent);
    if (freezer == FREEZER_CGROUP)
        return set_cgroup("cgroup.freeze", '0');
    tree_continue();
    return true;
}

void freezer_undo(bool urgent)
{
    freezer_thaw(spec_text("freeze") ? FREEZER_TEMPLATE : FREEZER_SIGNALS, urgent);
}

bool freezer_end(bool with_hook)
{
    bool stopped = true;
    if (with_hook && spec_text("stop")) {
        make_directories(spec_text("workdir")); /* the hook must run even if that was deleted */
        stopped = run_hook("stop", false);
    }
    set_cgroup("cgroup.kill", '1');
    tree_kill();
    return stopped;
}

int freezer_retry_ms(int failures)
{
    return MIN(failures, RETRY_MAX_S) * 1000;
}
