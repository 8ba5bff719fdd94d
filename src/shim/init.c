#include "shim/init.h"

#include "shim/freezer.h"
#include "shim/keeping.h"
#include "shim/output.h"
#include "shim/protocol.h"
#include "shim/spawn.h"
#include "shim/spec.h"
#include "shim/tree.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXECS_MAX = 256, READY_FD = 3 };

/* One exec. Once its caller has gone, it lasts while anything holds its output open. */
struct running_exec {
    pid_t pid; /* 0 once it has exited */
    int caller;
    int outputs[2];
};

enum { WATCH_SHIM, WATCH_CHILDREN, WATCH_OUTPUT, WATCH_READY, WATCH_EXECS };

static struct pollfd watched[WATCH_EXECS + 2 * EXECS_MAX];
static struct running_exec execs[EXECS_MAX];
static size_t exec_count;
static pid_t main_pid;
static pid_t stopping_group; /* the main process's, once it has had SIGTERM */
static bool only_files_remain;
static struct output main_output;
static char buffer[RING_WRITE_MAX_BYTES];

static bool tell(int socket, enum shim_phase phase, enum shim_cause cause, int exit_code)
{
    struct shim_report report = { phase, cause, exit_code };
    return shim_send(socket, &report, sizeof report, NULL);
}

static _Noreturn void fail(const char *what)
{
    warn("%s", what);
    _exit(EXIT_FAILURE);
}

/* Reads once into buffer, and closes the descriptor at its end. */
static size_t read_some(int *fd)
{
    ssize_t got = *fd < 0 ? -1 : read(*fd, buffer, sizeof buffer);
    if (got == 0)
        close_fd(fd);
    return got > 0 ? got : 0;
}

static void check_ready(void)
{
    if (read_some(&watched[WATCH_READY].fd) == 0)
        return;
    watched[WATCH_READY].fd = -1; /* left open, so that a second line breaks no pipe */
    tell(SHIM_SOCKET_FD, SHIM_RUNNING, CAUSE_NONE, 0);
}

/* Gives the writing end, which a workload of another user can reopen as /dev/stdout. */
static int make_pipe(int *reader)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ||
        fchmod(ends[1], DEFFILEMODE) < 0)
        fail("cannot make a pipe");
    *reader = ends[0];
    return ends[1];
}

static int make_logged_pipe(enum output_stream stream)
{
    int reader, writer = make_pipe(&reader);
    if (!output_follow(&main_output, stream, reader))
        fail("cannot watch a pipe");
    return writer;
}

/* Returns once the program is executed, or has failed to be. The child tells the shim just before
 * it executes anything, so a shim that has not been told knows that nothing ran. */
static bool spawn_main(int output, int errors, int ready)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) < 0 || (main_pid = fork()) < 0)
        fail("cannot start the main process");
    if (main_pid == 0) {
        int code = EXIT_FAILURE;
        if (spawn_enter() && tell(SHIM_SOCKET_FD, SHIM_STARTING, CAUSE_NONE, 0)) {
            dup2(output, STDOUT_FILENO);
            dup2(errors, STDERR_FILENO);
            if (ready >= 0)
                dup2(ready, READY_FD);
            code = spawn_execute(spec_list("arg"));
        }
        _exit(write(failure[1], "!", 1) == 1 ? code : EXIT_FAILURE);
    }
    close(failure[1]);
    bool executed = read(failure[0], buffer, 1) == 0;
    close(failure[0]);
    return executed;
}

static void tell_running(void)
{
    struct shim_report report = { SHIM_RUNNING };
    struct shim_fds fds = spec_text("keep_files_ms") ? keeping_introduce() : (struct shim_fds){ 0 };
    shim_send(SHIM_SOCKET_FD, &report, sizeof report, fds.count ? &fds : NULL);
    shim_fds_close(&fds);
}

/* Whether it is known to run. */
static bool start_main(void)
{
    bool runs = true;
    if (spec_text("arg")) {
        int output = make_logged_pipe(OUTPUT_STDOUT);
        int errors = make_logged_pipe(OUTPUT_STDERR);
        int ready = spec_text("ready") ? make_pipe(&watched[WATCH_READY].fd) : -1;
        runs = spawn_main(output, errors, ready) && ready < 0;
        close_fd(&output);
        close_fd(&errors);
        close_fd(&ready);
    }
    return runs;
}

/* A shell that runs a line dies of SIGTERM without passing it on. So the whole group gets it, and
 * is waited for. */
static void terminate_main(void)
{
    if (main_pid <= 0)
        return;
    stopping_group = main_pid;
    kill(-stopping_group, SIGTERM);
}

static void hang_up_on_execs(void)
{
    for (; exec_count > 0; exec_count--) {
        struct running_exec *exec = &execs[exec_count - 1];
        close_fd(&exec->caller);
        close_fd(&exec->outputs[0]);
        close_fd(&exec->outputs[1]);
    }
}

static void finish(int exit_code)
{
    /* The next run must not find its port or its locks held by what is left of this one. */
    if (spec_text("restart")) {
        hang_up_on_execs();
        tree_kill();
    }
    output_copy(&main_output);
    check_ready();
    tell(SHIM_SOCKET_FD, SHIM_ENDED, CAUSE_EXITED, exit_code);
    if (!spec_text("keep_files_ms") && !spec_text("restart"))
        _exit(EXIT_SUCCESS);
    main_pid = stopping_group = 0;
}

static int become_helper(int program)
{
    /* Only under bubblewrap is /dev/shm the sandbox's own, where the helper would keep its files.
     */
    bool shares_host = strcmp(spec_text("isolation"), "bubblewrap") != 0;
    char *argv[] = { "tenure-helper", shares_host ? ".tenure" : NULL, NULL };
    if (only_files_remain)
        argv[1] = "--read-only";
    if (spec_text("exec"))
        return become_shell(spec_text("exec"), spec_text("helper"));
    if (spawn_enter() && fexecve(program, argv, spec_list("env")) < 0)
        warn("cannot run tenure-helper");
    return EXIT_FAILURE;
}

static int become_exec(const struct shim_order *order, const int *fd)
{
    dup2(fd[EXEC_STDIN], STDIN_FILENO);
    dup2(fd[EXEC_STDOUT], STDOUT_FILENO);
    dup2(fd[EXEC_STDERR], STDERR_FILENO);
    if (order->kind == ORDER_SERVE)
        return become_helper(fd[EXEC_LINE]);
    const char *line =
        mmap(NULL, lseek(fd[EXEC_LINE], 0, SEEK_END), PROT_READ, MAP_SHARED, fd[EXEC_LINE], 0);
    if (line == MAP_FAILED)
        fail("cannot read the command");
    return spec_text("exec") ? become_shell(spec_text("exec"), line) : become_shell(line, NULL);
}

static int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static void start_exec(const struct shim_order *order, int *fd)
{
    /* An order can wait out a freeze, and its caller give up meanwhile. */
    if (poll(&(struct pollfd){ fd[EXEC_CALLER], POLLIN }, 1, 0) != 0)
        return;

    pid_t pid = exec_count < EXECS_MAX ? fork() : -1;
    if (pid == 0)
        _exit(become_exec(order, fd));
    if (pid < 0) {
        tell(fd[EXEC_CALLER], SHIM_ENDED, CAUSE_BUSY, 0);
        return;
    }
    execs[exec_count++] = (struct running_exec){
        .pid = pid,
        .caller = take_fd(&fd[EXEC_CALLER]),
        .outputs = { take_fd(&fd[EXEC_STDOUT_READER]), take_fd(&fd[EXEC_STDERR_READER]) },
    };
}

static void await_start(void)
{
    struct shim_order order = { 0 };
    while (shim_receive(SHIM_SOCKET_FD, &order, sizeof order, NULL) == RECEIPT_NOTHING_YET)
        poll(&watched[WATCH_SHIM], 1, -1);
    if (order.kind != ORDER_START)
        _exit(EXIT_FAILURE);
}

/* Init's part of keeping.h. The callers of execs are hung up on, as at any other end. */
static void outlive_workload(void)
{
    hang_up_on_execs();
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
    output_copy(&main_output);
    main_pid = stopping_group = 0;
    only_files_remain = true;
    tell(SHIM_SOCKET_FD, SHIM_ENDED, CAUSE_STOPPED, 0);
    await_start();
    keeping_free_memory();
}

static void hear_shim(void)
{
    struct shim_order order;
    struct shim_fds fds;
    if (shim_receive(SHIM_SOCKET_FD, &order, sizeof order, &fds) == RECEIPT_CLOSED) {
        /* Nothing may run on with nobody to enforce its limits. */
        for (int failures = 1; !freezer_end(true); failures++)
            poll(NULL, 0, freezer_retry_ms(failures));
        _exit(EXIT_FAILURE);
    }
    if (order.kind == ORDER_KEEP)
        outlive_workload();
    else if (order.kind == ORDER_TERMINATE)
        terminate_main();
    else if (order.kind == ORDER_RESTART)
        start_main(); /* if that fails, the child's exit tells of it */
    else if (fds.count == EXEC_FD_COUNT)
        start_exec(&order, fds.fd);
    shim_fds_close(&fds);
}

static void reap_children(void)
{
    int status;
    bool main_ended = false;
    int main_code = 0;
    read_some(&watched[WATCH_CHILDREN].fd);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == main_pid) {
            main_ended = true;
            main_code = exit_code_of(status);
        }
        for (struct running_exec *exec = execs; exec < execs + exec_count; exec++) {
            if (exec->pid == pid) {
                exec->pid = 0;
                tell(exec->caller, SHIM_ENDED, CAUSE_EXITED, exit_code_of(status));
            }
        }
    }
    if (stopping_group ? kill(-stopping_group, 0) < 0 : main_ended)
        finish(main_code);
}

static void serve_exec(struct running_exec *exec, const struct pollfd events[2])
{
    if (exec->caller < 0) {
        for (int i = 0; i < 2; i++) {
            if (events[i].revents)
                read_some(&exec->outputs[i]);
        }
    } else if (events[0].revents) {
        /* A template's exec hook has to pass the news on, so it gets a signal it can catch. */
        int signal = spec_text("exec") ? SIGTERM : SIGKILL;
        if (exec->pid && kill(-exec->pid, signal) < 0)
            kill(exec->pid, signal); /* it has no session yet */
        close_fd(&exec->caller);
    }
}

/* Forgets the execs that are over, and gives the number of descriptors to poll. */
static nfds_t watch_execs(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < exec_count; i++) {
        struct running_exec exec = execs[i];
        if (!exec.pid && exec.caller < 0 && exec.outputs[0] < 0 && exec.outputs[1] < 0)
            continue;
        struct pollfd *pair = &watched[WATCH_EXECS + 2 * kept];
        pair[0] = (struct pollfd){ exec.caller < 0 ? exec.outputs[0] : exec.caller, POLLIN };
        pair[1] = (struct pollfd){ exec.caller < 0 ? exec.outputs[1] : -1, POLLIN };
        execs[kept++] = exec;
    }
    exec_count = kept;
    return WATCH_EXECS + 2 * kept;
}

static void prepare(void)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_SETMASK, &children, NULL);

    /* Undumpable, so that a workload of the same user can neither trace it nor take its socket. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        !spec_load(SHIM_SPEC_FD))
        fail("cannot set up the sandbox's init");
    close(SHIM_SPEC_FD);
    fcntl(SHIM_SOCKET_FD, F_SETFD, FD_CLOEXEC);
    fcntl(SHIM_LOG_FD, F_SETFD, FD_CLOEXEC);
    fcntl(SHIM_STDOUT_LOG_FD, F_SETFD, FD_CLOEXEC);
    fcntl(SHIM_STDERR_LOG_FD, F_SETFD, FD_CLOEXEC);
    fcntl(SHIM_LISTENER_FD, F_SETFD, FD_CLOEXEC); /* if it was given one to hold */

    for (int i = 0; i < WATCH_EXECS; i++)
        watched[i] = (struct pollfd){ -1, POLLIN };
    watched[WATCH_SHIM].fd = SHIM_SOCKET_FD;
    watched[WATCH_CHILDREN].fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    if (watched[WATCH_CHILDREN].fd < 0)
        fail("cannot watch for children");
    if (!output_open(&main_output, SHIM_LOG_FD, SHIM_STDOUT_LOG_FD, SHIM_STDERR_LOG_FD))
        fail("cannot watch for output");
    watched[WATCH_OUTPUT].fd = main_output.ready;
}

void init_run(void)
{
    prepare();
    await_start();
    if (start_main())
        tell_running();
    for (;;) {
        if (poll(watched, watch_execs(), -1) < 0)
            fail("cannot wait");
        for (size_t i = 0; i < exec_count; i++)
            serve_exec(&execs[i], &watched[WATCH_EXECS + 2 * i]);
        if (watched[WATCH_OUTPUT].revents)
            output_copy(&main_output);
        if (watched[WATCH_READY].revents)
            check_ready();
        /* ORDER_KEEP comes first, lest the kill that follows it pass for an exec's own exit. */
        if (watched[WATCH_SHIM].revents)
            hear_shim();
        if (watched[WATCH_CHILDREN].revents)
            reap_children();
    }
}
