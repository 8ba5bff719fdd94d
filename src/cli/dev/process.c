#include "cli/dev/process.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/machine.h"
#include "cli/output.h"
#include "cli/signals.h"

static void detach_from_terminal(void *unused)
{
    (void)unused;
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

void dev_process_start(struct dev_process *process, const char *name, char **argv)
{
    g_autofree char *program = beside_program(argv[0]);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program);
    g_strv_builder_addv(builder, (const char **)argv + 1);
    g_auto(GStrv) whole = g_strv_builder_end(builder);

    GError *error = NULL;
    int log_fd;
    *process = (struct dev_process){ .name = name };
    if (!g_spawn_async_with_pipes(NULL, whole, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                  detach_from_terminal, NULL, &process->pid, NULL, NULL, &log_fd,
                                  &error))
        quit(EXIT_FAILURE, "%s; %s must be in the same directory as tenure", error->message,
             argv[0]);
    process->log = g_io_channel_unix_new(log_fd);
    g_io_channel_set_encoding(process->log, NULL, NULL);
    g_io_channel_set_flags(process->log, G_IO_FLAG_NONBLOCK, NULL);
    g_io_channel_set_close_on_unref(process->log, TRUE);
}

char *dev_process_relay_line(struct dev_process *process)
{
    char *line = NULL;
    if (!process->log ||
        g_io_channel_read_line(process->log, &line, NULL, NULL, NULL) != G_IO_STATUS_NORMAL)
        return NULL;
    fprintf(stderr, "%-7s | %s\n", process->name, g_strchomp(line));
    return line;
}

gboolean dev_process_reap(struct dev_process *process)
{
    int status;
    if (!process->pid || waitpid(process->pid, &status, WNOHANG) != process->pid)
        return FALSE;
    process->pid = 0;
    process->status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
    return TRUE;
}

void dev_process_signal(const struct dev_process *process, int number)
{
    if (process->pid)
        kill(process->pid, number);
}

void dev_process_clear(struct dev_process *process)
{
    if (process->log)
        g_io_channel_unref(process->log);
}
