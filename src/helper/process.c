#include "helper/process.h"

#include "base/json.h"
#include "shim/protocol.h"
#include "stream/frame.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, USUAL_ROWS = 24, USUAL_COLUMNS = 80 };

static char **arguments_of(const json_t *request)
{
    const json_t *command = json_object_get(request, "cmd"), *word;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    size_t i;
    if (json_is_string(command))
        g_strv_builder_add_many(words, "/bin/sh", "-c", "--", json_string_value(command), "sh",
                                NULL);
    json_array_foreach (command, i, word)
        g_strv_builder_add(words, json_string_value(word));
    return g_strv_builder_end(words);
}

static _Noreturn void become(const json_t *request, const int streams[3], bool has_terminal,
                             int failure)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(streams[fd], fd);
    if (has_terminal) {
        ioctl(STDOUT_FILENO, TIOCSCTTY, 0);
        setenv("TERM", "xterm-256color", false);
    }

    const char *name;
    const json_t *value;
    json_object_foreach (json_object_get(request, "env"), name, value)
        setenv(name, json_string_value(value), true);
    char **argv = arguments_of(request);
    execvp(argv[0], argv);
    int code = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    program_invocation_short_name = "tenure";
    int cause = errno;
    (void)!write(failure, "", 1);
    errno = cause;
    warn("cannot run %s", argv[0]);
    _exit(code);
}

static bool open_terminal(struct exec_process *process, int streams[3])
{
    struct termios modes;
    struct winsize size = { USUAL_ROWS, USUAL_COLUMNS };
    if (openpty(&process->input, &streams[0], NULL, NULL, &size) < 0 ||
        tcgetattr(streams[0], &modes) < 0)
        return false;
    modes.c_iflag |= IUTF8;
    tcsetattr(streams[0], TCSANOW, &modes);
    fcntl(process->input, F_SETFD, FD_CLOEXEC);
    fcntl(streams[0], F_SETFD, FD_CLOEXEC);
    process->outputs[0] = fcntl(process->input, F_DUPFD_CLOEXEC, 0);
    streams[1] = fcntl(streams[0], F_DUPFD_CLOEXEC, 0);
    streams[2] = fcntl(streams[0], F_DUPFD_CLOEXEC, 0);
    process->far_end = fcntl(streams[0], F_DUPFD_CLOEXEC, 0);
    return fcntl(process->input, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_pipes(struct exec_process *process, int streams[3])
{
    int *ours[] = { &process->input, &process->outputs[0], &process->outputs[1] };
    for (int fd = 0; fd < 3; fd++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return false;
        streams[fd] = ends[fd != STDIN_FILENO];
        *ours[fd] = ends[fd == STDIN_FILENO];
        fcntl(*ours[fd], F_SETFL, O_NONBLOCK);
    }
    return true;
}

json_t *process_start(struct exec_process *process, const json_t *request, int whole_input)
{
    int streams[3];
    const char *directory = field_text(request, "cwd");
    *process = (struct exec_process){ 0, field_flag(request, "tty"), -1, { -1, -1 }, -1, { -1 } };
    if (directory && chdir(directory) < 0)
        return frame_error("bad_path", "cannot enter %s: %s", directory, strerror(errno));
    if (!(process->has_terminal ? open_terminal : open_pipes)(process, streams))
        return frame_error("command_failed", "cannot open %s: %s",
                           process->has_terminal ? "a terminal" : "a pipe", strerror(errno));
    if (whole_input >= 0 && process->has_terminal) {
        typist_start(&process->typist, fcntl(whole_input, F_DUPFD_CLOEXEC, 0));
    } else if (whole_input >= 0) {
        dup3(whole_input, streams[0], O_CLOEXEC);
        close_fd(&process->input);
    }
    process_resize(process, request);

    /* Nobody sees a detached one fail, so this waits for a byte, or for execvp to close the pipe.
     */
    int failure[2] = { -1, -1 };
    if (field_flag(request, "detach"))
        (void)!pipe2(failure, O_CLOEXEC);
    process->pid = fork();
    if (process->pid == 0)
        become(request, streams, process->has_terminal, failure[1]);
    close_fd(&failure[1]);
    process->cannot_run = failure[0] >= 0 && read(failure[0], &(char){ 0 }, 1) == 1;
    close_fd(&failure[0]);
    for (int fd = 0; fd < 3; fd++)
        close(streams[fd]);
    if (process->pid < 0)
        return frame_error("command_failed",
                           "the sandbox or its host has no room for another process");
    return NULL;
}

void process_resize(const struct exec_process *process, const json_t *size)
{
    struct winsize window = { (unsigned short)field_integer(size, "rows"),
                              (unsigned short)field_integer(size, "cols") };
    if (process->has_terminal && window.ws_row && window.ws_col)
        ioctl(process->outputs[0], TIOCSWINSZ, &window);
}

void process_signal(const struct exec_process *process, const char *name)
{
    for (int number = 1; number < NSIG; number++) {
        if (!name || g_strcmp0(sigabbrev_np(number), name) != 0)
            continue;
        if (process->pid > 0 && kill(-process->pid, number) < 0)
            kill(process->pid, number); /* it has no session yet */
        return;
    }
}

/* A terminal stays open, and has a key for this. */
void process_end_input(struct exec_process *process)
{
    if (process->has_terminal)
        type_end_of_file(process->input);
    else
        close_fd(&process->input);
}
