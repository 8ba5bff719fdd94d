#include "microvm/guest/session.h"

#include "microvm/wire/relay.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, SIGNALLED = 128, GROUP_POLL_NS = 10000000 };

static char *receive_request(int channel, size_t *size)
{
    static struct frame frame;
    char *request = NULL;
    FILE *collected = open_memstream(&request, size);
    if (!collected)
        err(1, "cannot hold a request");
    do {
        if (!frame_receive(channel, &frame) ||
            fwrite(frame.bytes, 1, frame.length, collected) != frame.length)
            errx(1, "a request was cut short");
    } while (frame.length == FRAME_MAX_BYTES && frame_send(channel, FRAME_ACK, 0, NULL, 0));
    fclose(collected);
    return request;
}

static _Noreturn void become_shell(char *request, size_t size)
{
    setsid();
    signal(SIGPIPE, SIG_DFL);
    clearenv();
    putenv("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    putenv("HOME=/work");
    for (char *pair = strchr(request, '\0') + 1; pair < request + size; pair += strlen(pair) + 1)
        putenv(pair);
    execl("/bin/sh", "sh", "-c", request, NULL);
    err(CANNOT_RUN, "cannot run /bin/sh");
}

static pid_t start_shell(struct stream_relay *relay, char *request, size_t size)
{
    int input[2];
    int output[2];
    int errors[2];
    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0)
        err(1, "cannot make a pipe");
    pid_t shell = fork();
    if (shell < 0)
        err(1, "cannot fork");
    if (shell == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        dup2(errors[1], STDERR_FILENO);
        become_shell(request, size);
    }
    close(input[0]);
    close(output[1]);
    close(errors[1]);
    fcntl(input[1], F_SETFL, O_NONBLOCK);
    relay_add_sink(relay, STDIN_FILENO, input[1]);
    relay_add_source(relay, STDOUT_FILENO, output[0]);
    relay_add_source(relay, STDERR_FILENO, errors[0]);
    return shell;
}

/* A shell dies of SIGTERM without waiting for what it runs. The host bounds this wait. */
static void relay_until_group_ends(struct stream_relay *relay, pid_t group)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    while (kill(-group, 0) == 0) {
        timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = GROUP_POLL_NS }, NULL);
        if (relay_step(relay, timer) == RELAY_CLOSED)
            break;
    }
    close(timer);
}

static int relay_until_exit(struct stream_relay *relay, pid_t shell)
{
    int exited = pidfd_open(shell, 0);
    enum relay_event event = exited < 0 ? RELAY_CLOSED : RELAY_MOVED;
    bool terminated = false;
    while (event == RELAY_MOVED || event == RELAY_TERMINATE) {
        event = relay_step(relay, exited);
        if (event == RELAY_TERMINATE)
            terminated = kill(-shell, SIGTERM) == 0 || kill(shell, SIGTERM) == 0;
    }
    if (event != RELAY_WOKEN) {
        kill(shell, SIGKILL); /* it may not have made its group yet */
        kill(-shell, SIGKILL);
    }
    int status = 0;
    waitpid(shell, &status, 0);
    if (terminated)
        relay_until_group_ends(relay, shell);
    return WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

/* What the shell left in the background must not die of SIGPIPE at its next line of output. And the
 * host must close first, since closing over unread frames would discard the exit code. */
static void discard_the_rest(struct stream_relay *relay)
{
    struct pollfd polled[] = {
        { relay->channel, POLLIN },
        { relay->streams[STDOUT_FILENO].descriptor, POLLIN },
        { relay->streams[STDERR_FILENO].descriptor, POLLIN },
    };
    close(relay->streams[STDIN_FILENO].descriptor);
    while (polled[0].fd >= 0 || polled[1].fd >= 0 || polled[2].fd >= 0) {
        poll(polled, 3, -1);
        for (int i = 0; i < 3; i++) {
            char discarded[BUFSIZ];
            if (polled[i].revents && read(polled[i].fd, discarded, sizeof discarded) <= 0)
                polled[i].fd = -1;
        }
    }
}

void session_run(int channel)
{
    static struct stream_relay relay;
    relay.channel = channel;
    signal(SIGCHLD, SIG_DFL);
    size_t size = 0;
    char *request = receive_request(channel, &size);
    int exit_code = relay_until_exit(&relay, start_shell(&relay, request, size));
    free(request);

    relay_limit_to_written(&relay);
    while (!relay_is_flushed(&relay) && relay_step(&relay, -1) == RELAY_MOVED)
        continue;
    frame_send(channel, FRAME_EXIT, exit_code, NULL, 0);
    discard_the_rest(&relay);
}
