#include "shim/supervisor.h"

#include "base/clock.h"
#include "shim/freezer.h"
#include "shim/keeping.h"
#include "shim/launch.h"
#include "shim/protocol.h"
#include "shim/restart.h"
#include "shim/spec.h"
#include "shim/tree.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CALLERS_MAX = 16,
    START_LIMIT_MS = 5 * 60 * 1000,
    /* A stopped process can have arranged its own SIGCONT, so it is watched. */
    RECHECK_MS = 500,
    WAKINGS_MAX = 3,
};

enum { WATCH_INIT, WATCH_SIGNALS, WATCH_TIMER, WATCH_LISTENER, WATCH_CALLERS };

static struct pollfd watched[WATCH_CALLERS + CALLERS_MAX];
static bool wants_reports[WATCH_CALLERS + CALLERS_MAX];

static struct {
    struct shim_report report;
    struct shim_limits limits;
    bool executing;        /* init has said that it is about to execute something */
    int64_t grace_ends_ms; /* 0 unless the main process has had SIGTERM, and is waited for */
    int64_t retry_at_ms;
    bool overruled; /* the next try of the stop hook is the last */
    enum freezer frozen_by;
    int wakings;
    pid_t init; /* known only if its files are to be kept */
} copy;

/* The main process's present run, or its last. */
static struct {
    int64_t began_ms;
    int64_t delay_ms, restart_at_ms;
    int64_t oom_kills; /* in the cgroup, up to the last exit */
} run;

/* The record keeps its size, so a disk that fills up meanwhile still has room for the last one. */
static bool record(void)
{
    int fd = open(SHIM_STATE, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool written = fd >= 0 && write(fd, &copy.report, sizeof copy.report) == sizeof copy.report;
    if (!written)
        warn("cannot record the sandbox's state");
    close_fd(&fd);
    return written;
}

static void send_report(int caller)
{
    /* A caller whose socket is full would miss this report. So it is hung up on, and gets the
     * latest when it connects again. */
    if (!shim_send(watched[caller].fd, &copy.report, sizeof copy.report, NULL))
        close_fd(&watched[caller].fd);
}

static void announce(void)
{
    for (int i = WATCH_CALLERS; i < WATCH_CALLERS + CALLERS_MAX; i++) {
        if (watched[i].fd >= 0 && wants_reports[i])
            send_report(i);
    }
}

static bool has_deadline(void)
{
    return copy.limits.deadline_ms != SHIM_NEVER;
}

static bool is_overdue(void)
{
    return boottime_ms() >= copy.limits.deadline_ms;
}

static bool has_ended(void)
{
    return copy.report.phase == SHIM_ENDED;
}

static bool freeze(void)
{
    if (!copy.frozen_by)
        copy.frozen_by = freezer_freeze(has_deadline());
    return copy.frozen_by != FREEZER_NONE;
}

static bool is_ending(void)
{
    return copy.report.cause != CAUSE_NONE;
}

static bool is_keeping(void)
{
    return copy.report.kept_until_ms != 0;
}

static bool is_down(void)
{
    return copy.report.exits > copy.report.restarts;
}

/* Whether it has started, and is neither frozen nor due to be. */
static bool is_awake(void)
{
    return copy.report.phase == SHIM_RUNNING && !copy.frozen_by && !is_overdue();
}

static bool order_init(enum shim_order_kind kind)
{
    struct shim_order order = { kind };
    return shim_send(watched[WATCH_INIT].fd, &order, sizeof order, NULL);
}

/* A copy that is past its deadline may have been replaced, so nothing of it is thawed or kept. */
static bool begin_keeping(void)
{
    enum shim_cause cause = copy.report.cause;
    bool is_orderly = cause == CAUSE_EXITED || cause == CAUSE_TTL || cause == CAUSE_STOPPED;
    if (!is_orderly || is_overdue() ||
        !keeping_begin(watched[WATCH_INIT].fd, copy.init, copy.frozen_by))
        return false;
    copy.report.kept_until_ms = boottime_ms() + spec_number("keep_files_ms", 0);
    return true;
}

static void stop_keeping(void)
{
    if (!is_keeping())
        return;
    freezer_end(false);
    copy.report.kept_until_ms = 0;
    record();
}

/* The copy has not ended until its template's stop hook has succeeded. */
static void try_to_end(void)
{
    /* The deadline goes unwatched during the hook and until the next try. If it could pass
     * meanwhile, the copy is frozen first, or killed if it cannot be. */
    struct shim_report *report = &copy.report;
    copy.grace_ends_ms = 0;
    int retry_ms = freezer_retry_ms(report->stop_failures + 1);
    bool may_overrun =
        spec_text("stop") && boottime_ms() + SHIM_HOOK_MS + retry_ms > copy.limits.deadline_ms;
    bool may_run = report->cause != CAUSE_EXITED || report->stop_failures;
    bool freezable = report->ran && report->cause != CAUSE_FREEZE_FAILED;
    if (may_overrun && may_run && !(freezable && freeze()))
        tree_kill();

    if (begin_keeping() || freezer_end(!report->nothing_ran) || copy.overruled) {
        report->phase = SHIM_ENDED;
        record();
    } else {
        report->stop_failures++;
        record(); /* for an agent that has lost the socket */
        copy.retry_at_ms = boottime_ms() + retry_ms;
        close_fd(&watched[WATCH_INIT].fd);
    }
    announce();
}

/* The first cause stands. A later one only cuts a grace short. */
static void end_copy(enum shim_cause cause, int exit_code)
{
    if (!is_ending()) {
        copy.report.cause = cause;
        copy.report.exit_code = exit_code;
    } else if (!copy.grace_ends_ms) {
        return;
    }
    try_to_end();
}

/* A frozen copy could not hear SIGTERM without being thawed, so it gets no grace. */
static void end_with_grace(enum shim_cause cause)
{
    int64_t grace_ms = spec_number("stop_grace_ms", 0);
    if (is_ending())
        return;
    if (grace_ms <= 0 || !is_awake() || is_down() || !order_init(ORDER_TERMINATE)) {
        end_copy(cause, 0);
        return;
    }
    copy.report.cause = cause;
    copy.grace_ends_ms = boottime_ms() + grace_ms;
    announce();
}

/* An ending copy is never thawed, so in a grace the deadline kills it. */
static int64_t next_try_ms(void)
{
    return copy.grace_ends_ms ? MIN(copy.grace_ends_ms, copy.limits.deadline_ms) : copy.retry_at_ms;
}

static void note_exit(int exit_code)
{
    if (is_ending() || !restart_is_wanted(spec_text("restart"), exit_code)) {
        end_copy(CAUSE_EXITED, exit_code);
        return;
    }
    int64_t oom_kills = restart_count_oom_kills(spec_text("cgroup"));
    copy.report.exits++;
    copy.report.last_exit_code = exit_code;
    copy.report.last_exit_out_of_memory = exit_code == 128 + SIGKILL && oom_kills > run.oom_kills;
    run.oom_kills = oom_kills;
    run.delay_ms = restart_delay_ms(run.delay_ms, boottime_ms() - run.began_ms);
    run.restart_at_ms = boottime_ms() + run.delay_ms;
    announce();
}

static int64_t restart_due_ms(void)
{
    return is_down() && !copy.report.restart_due ? run.restart_at_ms : SHIM_NEVER;
}

static void restart(int64_t not_after_ms)
{
    if (!copy.report.restart_due || !is_awake() || is_ending() || boottime_ms() >= not_after_ms ||
        !order_init(ORDER_RESTART))
        return;
    run.began_ms = boottime_ms();
    copy.report.restarts++;
    copy.report.restart_due = false;
    announce();
}

static bool stays_frozen(void)
{
    if (copy.frozen_by != FREEZER_SIGNALS)
        return freeze();
    enum tree_stop found = tree_stop();
    copy.wakings += found == TREE_STOPPED;
    return found != TREE_STILL_RUNS && copy.wakings < WAKINGS_MAX;
}

static int64_t end_of_life_ms(void)
{
    bool endless = copy.limits.ttl_ms > SHIM_NEVER - copy.report.started_ms;
    return endless ? SHIM_NEVER : copy.report.started_ms + copy.limits.ttl_ms;
}

static int64_t start_limit_ms(void)
{
    return copy.report.ran || copy.frozen_by ? SHIM_NEVER : copy.report.started_ms + START_LIMIT_MS;
}

/* Brings the copy into line with the clock, its limits and its phase. */
static void enforce(void)
{
    if (boottime_ms() >= copy.report.kept_until_ms)
        stop_keeping();
    if (has_ended())
        return;
    if (boottime_ms() >= restart_due_ms()) {
        copy.report.restart_due = true;
        announce();
    }
    if (is_ending()) {
        if (boottime_ms() >= next_try_ms())
            try_to_end();
    } else if (boottime_ms() >= end_of_life_ms()) {
        end_with_grace(CAUSE_TTL);
    } else if (is_overdue() && !copy.report.ran && spec_text("freeze")) {
        /* The freeze hook works only once the workload runs, and signals may not reach what the
         * start hook has begun elsewhere. So a copy that is still starting is ended. */
        end_copy(CAUSE_TOO_LATE, 0);
    } else if (is_overdue()) {
        if (!stays_frozen())
            end_copy(CAUSE_FREEZE_FAILED, 0);
    } else if (boottime_ms() >= start_limit_ms()) {
        end_copy(CAUSE_START_TIMED_OUT, 0);
    } else if (copy.frozen_by && copy.report.phase != SHIM_PAUSED) {
        bool thawed = freezer_thaw(copy.frozen_by, has_deadline());
        copy.frozen_by = FREEZER_NONE;
        copy.wakings = 0;
        if (!thawed)
            end_copy(CAUSE_THAW_FAILED, 0);
    }
}

static void set_timer(void)
{
    int64_t next_ms = copy.limits.deadline_ms;
    if (is_overdue() && copy.frozen_by)
        next_ms = copy.frozen_by == FREEZER_SIGNALS ? boottime_ms() + RECHECK_MS : SHIM_NEVER;
    next_ms = MIN(next_ms, MIN(end_of_life_ms(), start_limit_ms()));
    next_ms = MIN(next_ms, restart_due_ms());
    if (is_ending())
        next_ms = is_keeping() ? copy.report.kept_until_ms : next_try_ms();

    struct itimerspec at = { 0 };
    if (next_ms != SHIM_NEVER)
        at.it_value = (struct timespec){ next_ms / 1000, next_ms % 1000 * 1000000 + 1 };
    timerfd_settime(watched[WATCH_TIMER].fd, TFD_TIMER_ABSTIME, &at, NULL);
}

static void hear_init(void)
{
    struct shim_report report;
    struct shim_fds fds;
    enum shim_receipt receipt = shim_receive(watched[WATCH_INIT].fd, &report, sizeof report, &fds);
    if (receipt == RECEIPT_NOTHING_YET)
        return;
    if (!copy.report.ran)
        copy.init = keeping_identify(&fds);
    shim_fds_close(&fds);

    if (is_keeping()) {
        stop_keeping(); /* init has nothing more to say, so it has died */
    } else if (report.phase == SHIM_STARTING) {
        copy.executing = true;
    } else if (report.phase == SHIM_RUNNING && !copy.report.ran) {
        copy.report.phase = SHIM_RUNNING;
        copy.report.ran = true;
        announce();
    } else if (!copy.report.ran) {
        copy.report.nothing_ran = !copy.executing;
        if (copy.executing && report.exit_code)
            warnx("it exited with status %d before it was ready", report.exit_code);
        end_copy(CAUSE_START_FAILED, report.exit_code);
    } else if (receipt == RECEIPT_MESSAGE) {
        note_exit(report.exit_code);
    } else {
        end_copy(CAUSE_KILLED, 0);
    }
}

/* An agent that has lost the socket sends SIGTERM, so only an operator's SIGUSR1 overrules. */
static void hear_signal(void)
{
    struct signalfd_siginfo signal;
    if (read(watched[WATCH_SIGNALS].fd, &signal, sizeof signal) < 0)
        return;
    if (signal.ssi_signo == SIGUSR1 && is_ending()) {
        copy.overruled = true;
        copy.grace_ends_ms = copy.retry_at_ms = 0;
    } else if (signal.ssi_signo == SIGTERM) {
        end_copy(CAUSE_KILLED, 0);
        stop_keeping();
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

static void pause_copy(void)
{
    if (freeze())
        copy.report.phase = SHIM_PAUSED;
    else if (is_overdue())
        end_copy(CAUSE_FREEZE_FAILED, 0);
    else
        freezer_undo(has_deadline());
}

/* After a failed thaw, nobody knows whether the copy runs. One with a deadline cannot be left like
 * that, so it is thawed by `enforce`, which ends it on failure. One without has no second copy to
 * fear: it is thawed here, and on failure stays paused for another try. */
static void resume_copy(void)
{
    if (!has_deadline()) {
        if (!freezer_thaw(copy.frozen_by, false))
            return;
        copy.frozen_by = FREEZER_NONE;
    }
    copy.report.phase = SHIM_RUNNING;
}

static void set_paused(bool paused)
{
    if (is_ending())
        return;
    if (paused && copy.report.phase == SHIM_RUNNING)
        pause_copy();
    if (!paused && copy.report.phase == SHIM_PAUSED && !is_overdue())
        resume_copy();
    enforce();
    announce();
}

/* From here on the caller talks to init. */
static void pass_exec_on(int *caller, const struct shim_order *order, struct shim_fds *fds)
{
    struct shim_report refusal = { SHIM_ENDED, CAUSE_NOT_RUNNING };
    bool runs = is_awake() && (!is_ending() || copy.grace_ends_ms);
    if (runs || (is_keeping() && order->kind == ORDER_SERVE)) {
        refusal.cause = CAUSE_BUSY;
        if (fds->count == EXEC_CALLER) {
            struct shim_fds passed = *fds;
            passed.fd[passed.count++] = *caller;
            if (shim_send(watched[WATCH_INIT].fd, order, sizeof *order, &passed))
                refusal.cause = CAUSE_NONE;
        }
    }
    if (refusal.cause)
        shim_send(*caller, &refusal, sizeof refusal, NULL);
    close_fd(caller);
}

static void give_env(int caller, const struct shim_fds *fds)
{
    const char *env = spec_text("request_env");
    if (env && fds->count == 1 && pwrite(fds->fd[0], env, strlen(env), 0) == (ssize_t)strlen(env))
        send_report(caller);
    else
        close_fd(&watched[caller].fd);
}

static void obey(int caller, const struct shim_order *order, struct shim_fds *fds)
{
    switch (order->kind) {
    case ORDER_WATCH:
        wants_reports[caller] = true;
        send_report(caller);
        break;
    case ORDER_LIMITS:
        copy.limits = order->limits;
        break;
    case ORDER_STOP:
        if (order->with_grace)
            end_with_grace(CAUSE_STOPPED);
        else
            end_copy(CAUSE_STOPPED, 0);
        break;
    case ORDER_RESTART:
        restart(order->not_after_ms);
        break;
    case ORDER_DROP:
        stop_keeping();
        break;
    case ORDER_PAUSE:
    case ORDER_RESUME:
        set_paused(order->kind == ORDER_PAUSE);
        send_report(caller);
        break;
    case ORDER_EXEC:
    case ORDER_SERVE:
        pass_exec_on(&watched[caller].fd, order, fds);
        break;
    case ORDER_GIVE_ENV:
        give_env(caller, fds);
        break;
    default:
        close_fd(&watched[caller].fd);
    }
}

static void hear_caller(int caller)
{
    struct shim_order order;
    struct shim_fds fds;
    enum shim_receipt receipt = shim_receive(watched[caller].fd, &order, sizeof order, &fds);
    if (receipt == RECEIPT_CLOSED)
        close_fd(&watched[caller].fd);
    if (receipt == RECEIPT_MESSAGE)
        obey(caller, &order, &fds);
    shim_fds_close(&fds);
}

/* 0 if there is none; callers then wait in the socket's backlog. */
static int free_slot(void)
{
    for (int i = WATCH_CALLERS; i < WATCH_CALLERS + CALLERS_MAX; i++) {
        if (watched[i].fd < 0)
            return i;
    }
    return 0;
}

static void take_turn(void)
{
    int slot = free_slot();
    watched[WATCH_LISTENER].events = slot ? POLLIN : 0;
    set_timer();
    if (poll(watched, WATCH_CALLERS + CALLERS_MAX, -1) < 0)
        return;

    if (watched[WATCH_INIT].revents)
        hear_init();
    if (watched[WATCH_SIGNALS].revents)
        hear_signal();
    for (int i = WATCH_CALLERS; i < WATCH_CALLERS + CALLERS_MAX; i++) {
        if (watched[i].revents)
            hear_caller(i);
    }
    if (slot && watched[WATCH_LISTENER].revents) {
        watched[slot].fd = accept4(SHIM_SOCKET_FD, NULL, NULL, SOCK_CLOEXEC);
        wants_reports[slot] = false;
    }
}

static bool prepare(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_SETMASK, &signals, NULL);

    for (int i = 0; i < WATCH_CALLERS + CALLERS_MAX; i++)
        watched[i] = (struct pollfd){ -1, POLLIN };
    watched[WATCH_LISTENER].fd = SHIM_SOCKET_FD;
    watched[WATCH_SIGNALS].fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    watched[WATCH_TIMER].fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    return watched[WATCH_SIGNALS].fd >= 0 && watched[WATCH_TIMER].fd >= 0 &&
           fcntl(SHIM_SOCKET_FD, F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(SHIM_SPEC_FD, F_SETFD, FD_CLOEXEC) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

/* Waits for ORDER_START. The agent connected before it started this shim, so if it dies or loses
 * the claim, that connection closes and the shim ends with nothing run. */
static bool await_start(void)
{
    struct shim_order order = { 0 };
    struct pollfd *caller = &watched[WATCH_CALLERS];
    caller->fd = accept4(SHIM_SOCKET_FD, NULL, NULL, SOCK_CLOEXEC);
    wants_reports[WATCH_CALLERS] = true;
    while (caller->fd >= 0 &&
           shim_receive(caller->fd, &order, sizeof order, NULL) == RECEIPT_NOTHING_YET)
        poll(caller, 1, -1);
    copy.limits = order.limits;
    return order.kind == ORDER_START;
}

/* The start is recorded and reported before it is made, so an agent that finds neither knows that
 * nothing ran. */
static void start_copy(void)
{
    copy.report.started_ms = run.began_ms = boottime_ms();
    bool recorded = record();
    announce();
    if (recorded && !is_overdue() && order_init(ORDER_START))
        return;
    copy.report.nothing_ran = true;
    end_copy(is_overdue() ? CAUSE_TOO_LATE : CAUSE_START_FAILED, 0);
}

void supervisor_run(void)
{
    copy.report.phase = SHIM_STARTING;
    copy.report.serves = !spec_text("exec") || spec_text("helper");
    if (!prepare())
        return;
    watched[WATCH_INIT].fd = launch_init();
    if (!await_start()) {
        tree_kill();
        return;
    }
    start_copy();
    while (!has_ended() || is_keeping()) {
        take_turn();
        enforce();
    }
}
