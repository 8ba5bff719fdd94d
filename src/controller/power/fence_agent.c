#include "controller/power/fence_agent.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define TIMEOUT_PROGRAM "/usr/bin/timeout"

/* An agent also exits with 2 for bad arguments, so its words must say "off" too. */
#define SAYS_OFF "Status: OFF"
enum { EXIT_IS_OFF = 2, OUTPUT_MAX_BYTES = 8192 };

struct fence_agent {
    const char *command;
    char **environment;
    char *question; /* the input of the second run; NULL once that has begun */
    int64_t deadline_ms;
    pid_t pid; /* also its process group; 0 once it has ended */
    int output_fd;
    char *failure;
};

/* Gives 0 or an errno. Unlike fork, this does not take longer as the controller grows. */
static int spawn(struct fence_agent *agent, int input_fd, int64_t within_ms)
{
    g_autofree char *seconds = g_strdup_printf("%" PRId64 "e-3", within_ms);
    const char *argv[] = { TIMEOUT_PROGRAM, "--signal=KILL", seconds, agent->command, NULL };

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, agent->output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

    pid_t pid;
    int error = posix_spawn(&pid, argv[0], &files, &attributes, (char **)argv, agent->environment);
    agent->pid = error ? 0 : pid;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static void run(struct fence_agent *agent, const char *input)
{
    int input_fd = memfd_create("fence-input", MFD_CLOEXEC);
    if (agent->output_fd >= 0)
        close(agent->output_fd);
    agent->output_fd = memfd_create("fence-output", MFD_CLOEXEC);
    bool ready = input_fd >= 0 && agent->output_fd >= 0 &&
                 pwrite(input_fd, input, strlen(input), 0) == (ssize_t)strlen(input);

    int64_t left_ms = agent->deadline_ms - boottime_ms();
    int error = !ready ? errno : left_ms > 0 ? spawn(agent, input_fd, left_ms) : ETIME;
    if (!agent->pid)
        agent->failure = g_strdup_printf("the fence agent was not run: %s", g_strerror(error));
    if (input_fd >= 0)
        close(input_fd);
}

struct fence_agent *fence_agent_start(const char *command, const struct fence_options *options,
                                      const char *host, const json_t *target, int64_t deadline_ms)
{
    struct fence_agent *agent = g_new(struct fence_agent, 1);
    *agent = (struct fence_agent){ command, fence_options_environment(options, host),
                                   fence_options_input(options, host, target, "status"),
                                   deadline_ms, .output_fd = -1 };
    g_autofree char *order = fence_options_input(options, host, target, "off");
    run(agent, order);
    return agent;
}

static bool said_off(const struct fence_agent *agent)
{
    char output[OUTPUT_MAX_BYTES] = "";
    if (pread(agent->output_fd, output, sizeof output - 1, 0) < 0)
        return false;
    g_auto(GStrv) lines = g_strsplit(output, "\n", 0);
    return g_strv_contains((const char *const *)lines, SAYS_OFF);
}

static void take_ending(struct fence_agent *agent, const siginfo_t *ending)
{
    g_autofree char *question = g_steal_pointer(&agent->question);
    int status = ending->si_status;
    if (ending->si_code != CLD_EXITED)
        agent->failure = g_strdup(boottime_ms() >= agent->deadline_ms
                                      ? "the fence agent did not finish within --fence-timeout"
                                      : "the fence agent was killed");
    else if (question && status != 0)
        agent->failure = g_strdup_printf("the fence agent's \"off\" exited with %d", status);
    else if (question)
        run(agent, question);
    else if (status != EXIT_IS_OFF || !said_off(agent))
        agent->failure = g_strdup_printf(
            "the fence agent's \"status\" did not say off, and exited with %d", status);
}

/* Until the leader has been waited for, its number can be no other process group's. */
static void end_process_group(struct fence_agent *agent)
{
    kill(-agent->pid, SIGKILL);
    waitpid(agent->pid, NULL, WNOHANG);
    agent->pid = 0;
}

bool fence_agent_has_ended(struct fence_agent *agent, const char **failure)
{
    siginfo_t ending = { 0 };
    if (agent->pid && waitid(P_PID, (id_t)agent->pid, &ending, WEXITED | WNOHANG | WNOWAIT) != 0) {
        agent->failure = g_strdup_printf("the fence agent was lost: %s", g_strerror(errno));
        agent->pid = 0;
    } else if (ending.si_pid) {
        end_process_group(agent);
        take_ending(agent, &ending);
    }
    *failure = agent->failure;
    return !agent->pid;
}

void fence_agent_free(struct fence_agent *agent)
{
    if (agent->pid)
        end_process_group(agent);
    if (agent->output_fd >= 0)
        close(agent->output_fd);
    g_strfreev(agent->environment);
    g_free(agent->question);
    g_free(agent->failure);
    g_free(agent);
}
