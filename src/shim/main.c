/* tenure-shim. Sandboxes must outlive their agent and keep their deadlines without it, so each
 * copy has a small process of its own to watch over it. The same program is also the first
 * process inside the sandbox. People do not run it:
 *
 *     tenure-shim DIRECTORY   supervise the copy there, in the background
 *     tenure-shim --init      be that copy's first process
 *     tenure-shim --disk      make one disk for an agent that is not root; see disk.h
 *     tenure-shim --version
 */
#include "shim/disk.h"
#include "shim/init.h"
#include "shim/protocol.h"
#include "shim/setup.h"
#include "shim/spec.h"
#include "shim/supervisor.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_MISUSE = 2 };

int main(int argc, char **argv)
{
    program_invocation_short_name = "tenure-shim"; /* in a sandbox its file has another name */
    const char *argument = argc == 2 ? argv[1] : "";
    if (strcmp(argument, "--init") == 0)
        init_run();
    if (strcmp(argument, "--disk") == 0)
        disk_serve();
    if (strcmp(argument, "--version") == 0) {
        dprintf(STDOUT_FILENO, "tenure-shim %s\n", TENURE_VERSION);
        _exit(EXIT_SUCCESS);
    }
    if (argument[0] != '/' || !spec_load(SHIM_SPEC_FD))
        errx(EXIT_MISUSE, "this program is run by tenure-agent");
    if (chdir(argument) < 0)
        err(EXIT_FAILURE, "cannot enter %s", argument);

    /* Out of the agent's session, parentage and cgroup: whatever ends the agent passes it by. */
    pid_t pid = fork_into(spec_text("shim_cgroup"), 0);
    if (pid < 0)
        err(EXIT_FAILURE, "cannot start the shim");
    if (pid > 0)
        _exit(EXIT_SUCCESS);
    setsid();
    supervisor_run();
    return EXIT_SUCCESS;
}
