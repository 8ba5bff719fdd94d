#include "cli/dev/process.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/machine.h"
#include "cli/output.h"

static void set_apart(void *unused)
{
    (void)unused;
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

void child_start(struct child *child, const char *name, char **argv)
{
    g_autofree char *program = beside_program(argv[0]);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program);
    g_strv_builder_addv(builder, (const char **)argv + 1);
    g_auto(GStrv) whole = g_strv_builder_end(builder);

    GError *error = NULL;
    int log_fd;
    *child = (struct child){ .name = name };
    if (!g_spawn_async_with_pipes(NULL, whole, NULL, G_SPAWN_DO_NOT_REAP_CHILD, set_apart, NULL,
                                  &child->pid, NULL, NULL, &log_fd, &error))
        quit(EXIT_FAILURE, "%s; %s must be in the same directory as tenure", error->message,
             argv[0]);
    child->log = g_io_channel_unix_new(log_fd);
    g_io_channel_set_encoding(child->log, NULL, NULL);
    g_io_channel_set_flags(child->log, G_IO_FLAG_NONBLOCK, NULL);
    g_io_channel_set_close_on_unref(child->log, TRUE);
}

char *child_relay_line(struct child *child)
{
    char *line = NULL;
    if (!child->log ||
        g_io_channel_read_line(child->log, &line, NULL, NULL, NULL) != G_IO_STATUS_NORMAL)
        return NULL;
    fprintf(stderr, "%-7s | %s\n", child->name, g_strchomp(line));
    return line;
}

gboolean child_reap(struct child *child)
{
    int status;
    if (!child->pid || waitpid(child->pid, &status, WNOHANG) != child->pid)
        return FALSE;
    child->pid = 0;
    child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return TRUE;
}

void child_signal(const struct child *child, int number)
{
    if (child->pid)
        kill(child->pid, number);
}

void child_clear(struct child *child)
{
    if (child->log)
        g_io_channel_unref(child->log);
}
