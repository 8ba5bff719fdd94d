#include "helper/keeper.h"

#include "base/clock.h"
#include "helper/process.h"
#include "helper/recent.h"
#include "helper/replies.h"
#include "helper/viewer.h"
#include "shim/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

enum {
    READ_BYTES = 64 << 10,
    KEPT_AFTER_END_MS = 3600 * 1000,
    HANGUP_GRACE_MS = 1000,
    ASKED_WITHIN_MS = 1000,
    SHOWN_COMMAND_MAX_BYTES = 1024,
    EXIT_SIGNALLED = 128,
};

static struct {
    json_t *record; /* what never changes of it */
    struct exec_process process;
    struct recent_output recent;
    struct viewer viewer;
    int listener, children;
    const char *path;

    bool is_detached, has_exited, timed_out, truncated;
    int exit_code;
    int64_t began_ms, ended_ms;
    int64_t timeout_at_ms, kill_at_ms; /* 0 for never */
    size_t room[2];                    /* for more output, past which it is dropped */
    size_t owed[2];                    /* once it has exited: what it wrote and we have not read */
} kept;

/* Its state */

static bool has_ended(void)
{
    return kept.has_exited && !kept.owed[0] && !kept.owed[1];
}

static json_t *ending(void)
{
    return json_pack("{si sI sb sb}", "exit_code", kept.exit_code, "duration_ms",
                     (json_int_t)(kept.ended_ms - kept.began_ms), "timed_out", kept.timed_out,
                     "truncated", kept.truncated);
}

static json_t *as_message(const char *type, json_t *members)
{
    json_object_set_new(members, "type", json_string(type));
    return members;
}

static json_t *describe(void)
{
    json_t *record = json_copy(kept.record);
    json_object_update_new(record,
                           json_pack("{sb sb sb}", "running", !has_ended(), "detach",
                                     kept.is_detached, "attached", viewer_is_open(&kept.viewer)));
    if (has_ended())
        json_object_update_new(record, ending());
    return record;
}

static json_t *first_record(const json_t *request)
{
    const json_t *command = json_object_get(request, "cmd"), *word;
    g_autoptr(GString) line = g_string_new(json_string_value(command));
    size_t i;
    json_array_foreach (command, i, word)
        g_string_append_printf(line, "%s%s", i ? " " : "", json_string_value(word));
    g_string_truncate(line, SHOWN_COMMAND_MAX_BYTES);

    char started[sizeof "1970-01-01T00:00:00Z"];
    strftime(started, sizeof started, "%FT%TZ", gmtime(&(time_t){ time(NULL) }));
    return json_pack("{ss* so sb si ss}", "exec_id", field_text(request, "exec_id"), "cmd",
                     text_of(line->str), "tty", kept.process.has_terminal, "pid", kept.process.pid,
                     "started_at", started);
}

static void forget(void)
{
    if (kept.listener >= 0)
        unlink(kept.path);
    close_fd(&kept.listener);
}

/* The process */

static void close_terminal(void)
{
    typist_stop(&kept.process.typist);
    close_fd(&kept.process.input);
    close_fd(&kept.process.outputs[0]);
    close_fd(&kept.process.far_end);
    kept.owed[0] = 0;
}

/* A shell on a terminal gets a moment to pass the hangup on to its jobs. */
static void kill_process(void)
{
    if (kept.process.has_terminal) {
        close_terminal();
        kept.kill_at_ms = monotonic_ms() + HANGUP_GRACE_MS;
    } else {
        process_signal(&kept.process, "KILL");
    }
}

/* What it has left in the background may write on, so only what is there now counts as its own. */
static void note_exit(int status)
{
    kept.process.pid = 0;
    typist_stop(&kept.process.typist);
    close_fd(&kept.process.far_end);
    kept.has_exited = true;
    kept.ended_ms = monotonic_ms();
    kept.exit_code = WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    kept.timeout_at_ms = kept.kill_at_ms = 0;
    for (int i = 0; i < 2; i++) {
        int waiting = 0;
        if (kept.process.outputs[i] >= 0 && kept.process.has_terminal)
            waiting = RECENT_BYTES; /* it has more on the way than it tells of */
        else
            ioctl(kept.process.outputs[i], FIONREAD, &waiting);
        kept.owed[i] = (size_t)waiting;
    }
}

static void reap(void)
{
    struct signalfd_siginfo signal;
    int status;
    (void)!read(kept.children, &signal, sizeof signal);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == kept.process.pid)
            note_exit(status);
    }
}

static bool has_room_for_output(void)
{
    return !viewer_is_open(&kept.viewer) || has_ended() ||
           kept.recent.end - kept.viewer.position <= RECENT_BYTES - READ_BYTES;
}

static void read_output(int i)
{
    static char bytes[READ_BYTES];
    bool is_its_own = !kept.has_exited || kept.owed[i];
    ssize_t got = read(kept.process.outputs[i], bytes,
                       kept.owed[i] ? MIN(kept.owed[i], sizeof bytes) : sizeof bytes);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_fd(&kept.process.outputs[i]);
    if (kept.owed[i])
        kept.owed[i] -= got > 0 ? (size_t)got : kept.owed[i];
    if (got > 0 && is_its_own) {
        size_t taken = MIN((size_t)got, kept.room[i]);
        kept.room[i] -= taken;
        kept.truncated |= taken < (size_t)got;
        recent_add(&kept.recent, i ? FRAME_STDERR : FRAME_STDOUT, bytes, taken);
    }
}

/* The viewer */

static void lose_viewer(void)
{
    viewer_close(&kept.viewer);
    if (!kept.is_detached) {
        kill_process();
        forget();
    }
}

static void obey(const json_t *message)
{
    const char *type = field_text(message, "type");
    if (g_str_equal(type, "resize")) {
        process_resize(&kept.process, message);
    } else if (g_str_equal(type, "signal")) {
        process_signal(&kept.process, field_text(message, "signal"));
    } else if (g_str_equal(type, "detach")) {
        kept.is_detached = true;
        viewer_dismiss(&kept.viewer, as_message("detached", describe()));
    }
}

/* Input that nobody will read is dropped. */
static bool pass_input(struct frame_piece *input)
{
    ssize_t done = input->size ? write(kept.process.input, input->bytes, input->size) : 0;
    if (done < 0 && errno == EAGAIN)
        return false;
    done = done < 0 ? (ssize_t)input->size : done;
    input->bytes += done;
    input->size -= (size_t)done;
    return input->size == 0;
}

static bool hear_viewer(void)
{
    struct viewer *viewer = &kept.viewer;
    while (pass_input(&viewer->input) && viewer->unread_bytes > 0) {
        struct frame_piece piece;
        enum frame_found found =
            frame_read(&viewer->reader, &viewer->unread, &viewer->unread_bytes, &piece);
        if (found != FRAME_FOUND)
            return found == FRAME_NONE_YET;
        json_auto_t *message = piece.message;
        if (message)
            obey(message);
        else if (piece.kind == FRAME_INPUT && piece.size > 0)
            viewer->input = piece;
        else if (piece.kind == FRAME_INPUT)
            process_end_input(&kept.process);
    }
    return true;
}

/* False once it has gone, or has had its last message. */
static bool serve_viewer(void)
{
    struct viewer *viewer = &kept.viewer;
    if (!hear_viewer())
        return false;
    do {
        while (!viewer->is_leaving && viewer->position < kept.recent.end &&
               viewer->outbox->len < READ_BYTES)
            recent_append_frame(&kept.recent, &viewer->position, viewer->outbox);
        if (has_ended() && viewer->position == kept.recent.end)
            viewer_dismiss(viewer, as_message("exit", ending()));
        if (!viewer_flush(viewer))
            return false;
    } while (!viewer->outbox->len && !viewer->is_leaving && viewer->position < kept.recent.end);
    return viewer->outbox->len > 0 || !viewer->is_leaving;
}

/* Leaves a stream's last frames to a copy of this process, which can wait for a slow reader. It
 * keeps the tether, or the stream's helper would end; and nothing else, or the exec's pipes would
 * not. */
static void send_apart(int out, int tether, const GString *frames)
{
    if (fork() != 0)
        return;
    dup2(out, STDOUT_FILENO);
    dup2(tether, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    fcntl(STDOUT_FILENO, F_SETFL, 0);
    write_all(STDOUT_FILENO, frames->str, frames->len);
    _exit(EXIT_SUCCESS);
}

static void attach(int in, int out, int tether)
{
    if (viewer_is_open(&kept.viewer)) {
        viewer_dismiss(&kept.viewer, as_message("detached", describe()));
        if (viewer_flush(&kept.viewer) && kept.viewer.outbox->len > 0)
            send_apart(kept.viewer.out, kept.viewer.tether, kept.viewer.outbox);
        viewer_close(&kept.viewer);
        kept.is_detached = true;
    }
    viewer_open(&kept.viewer, in, out, tether, recent_start(&kept.recent));
    json_t *started = as_message("started", describe());
    json_object_set_new(started, "truncated", json_boolean(kept.viewer.position > 0));
    viewer_tell(&kept.viewer, started);
}

/* Other helpers */

static void show_output(int out, int tether)
{
    g_autoptr(GString) frames = g_string_new(NULL);
    json_t *last = as_message("done", describe());
    frame_append_message(frames, FRAME_MESSAGE, as_message("started", json_object()));
    json_object_set_new(last, "truncated", json_boolean(recent_start(&kept.recent) > 0));
    for (uint64_t at = recent_start(&kept.recent); at < kept.recent.end;)
        recent_append_frame(&kept.recent, &at, frames);
    frame_append_message(frames, FRAME_LAST, last);
    send_apart(out, tether, frames);
}

static json_t *answer(const json_t *request)
{
    const char *type = field_text(request, "type");
    if (g_strcmp0(type, "signal") == 0 && kept.has_exited)
        return frame_error("not_running", "that exec has ended");
    if (g_strcmp0(type, "signal") == 0)
        process_signal(&kept.process, field_text(request, "signal"));
    if (g_strcmp0(type, "remove_exec") == 0) {
        kept.is_detached = false;
        kill_process();
        forget();
    }
    return as_message("done", describe());
}

static void take_visit(void)
{
    char text[KEEPER_REQUEST_MAX_BYTES];
    struct shim_fds fds = { .count = 0 };
    int visitor = accept4(kept.listener, NULL, NULL, SOCK_CLOEXEC);
    bool asked = visitor >= 0 &&
                 poll(&(struct pollfd){ visitor, POLLIN }, 1, ASKED_WITHIN_MS) > 0 &&
                 shim_receive(visitor, text, sizeof text, &fds) == RECEIPT_MESSAGE;
    json_auto_t *request = asked ? json_loadb(text, strnlen(text, sizeof text), 0, NULL) : NULL;
    const char *type = fds.count == 2 ? field_text(request, "type") : NULL;

    if (g_strcmp0(type, "attach") == 0) {
        attach(fds.fd[0], fds.fd[1], visitor);
        return;
    }
    if (g_strcmp0(type, "read_exec") == 0)
        show_output(fds.fd[1], visitor);
    else if (request)
        frame_write_message(type ? fds.fd[1] : visitor, type ? FRAME_LAST : FRAME_MESSAGE,
                            answer(request));
    shim_fds_close(&fds);
    close_fd(&visitor);
}

/* The loop */

static int64_t forget_at_ms(void)
{
    bool waits = has_ended() && kept.listener >= 0 && !viewer_is_open(&kept.viewer);
    return waits ? kept.ended_ms + KEPT_AFTER_END_MS : 0;
}

/* Does what is due, and gives the time until more is, or -1. */
static int keep_time(void)
{
    int64_t now_ms = monotonic_ms(), wait_ms = -1;
    bool timed_out = kept.timeout_at_ms && now_ms >= kept.timeout_at_ms;
    if (timed_out || (kept.kill_at_ms && now_ms >= kept.kill_at_ms)) {
        kept.timed_out |= timed_out;
        kept.timeout_at_ms = kept.kill_at_ms = 0;
        process_signal(&kept.process, "KILL");
    }
    if (forget_at_ms() && now_ms >= forget_at_ms())
        forget();
    typist_type(&kept.process.typist, kept.process.input, kept.process.far_end, now_ms);
    const int64_t times_ms[] = { kept.timeout_at_ms, kept.kill_at_ms, forget_at_ms(),
                                 kept.process.typist.end_at_ms };
    for (size_t i = 0; i < G_N_ELEMENTS(times_ms); i++) {
        if (times_ms[i] && (wait_ms < 0 || times_ms[i] - now_ms < wait_ms))
            wait_ms = MIN(times_ms[i] - now_ms, KEPT_AFTER_END_MS);
    }
    return (int)wait_ms;
}

enum {
    ON_STDOUT,
    ON_STDERR,
    ON_STDIN,
    ON_CHILDREN,
    ON_LISTENER,
    ON_IN,
    ON_OUT,
    ON_TETHER,
    ON_COUNT
};

static void take_turn(int wait_ms)
{
    struct viewer *viewer = &kept.viewer;
    bool is_viewed = viewer_is_open(viewer), has_room = has_room_for_output();
    bool is_owed = has_room && kept.has_exited && !has_ended();
    bool has_input = viewer->input.size || kept.process.typist.file >= 0;
    struct pollfd watched[ON_COUNT] = {
        [ON_STDOUT] = { has_room ? kept.process.outputs[0] : -1, POLLIN },
        [ON_STDERR] = { has_room ? kept.process.outputs[1] : -1, POLLIN },
        [ON_STDIN] = { has_input ? kept.process.input : -1, POLLOUT },
        [ON_CHILDREN] = { kept.children, POLLIN },
        [ON_LISTENER] = { kept.listener, POLLIN },
        [ON_IN] = { is_viewed && !viewer->input.size ? viewer->in : -1, POLLIN },
        [ON_OUT] = { is_viewed && viewer->outbox->len ? viewer->out : -1, POLLOUT },
        [ON_TETHER] = { is_viewed ? viewer->tether : -1, POLLIN },
    };
    poll(watched, ON_COUNT, is_owed ? 0 : wait_ms);

    for (int i = ON_STDOUT; i <= ON_STDERR; i++) {
        if ((watched[i].revents || kept.owed[i]) && has_room_for_output())
            read_output(i);
    }
    if (watched[ON_STDIN].revents & POLLHUP) /* of a terminal that nobody has open */
        viewer->input.size = 0;
    if (watched[ON_CHILDREN].revents)
        reap();
    if (has_ended() && kept.process.has_terminal)
        close_terminal();
    if (is_viewed && (watched[ON_TETHER].revents ||
                      (watched[ON_IN].revents && !viewer->unread_bytes && !viewer_fill(viewer))))
        lose_viewer();
    if (watched[ON_LISTENER].revents && kept.listener >= 0)
        take_visit();
}

static bool is_needed(void)
{
    return !kept.has_exited || viewer_is_open(&kept.viewer) || kept.listener >= 0 ||
           kept.process.outputs[0] >= 0 || kept.process.outputs[1] >= 0;
}

static void watch_children(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    kept.children = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Nothing but the viewer may hold the stream, or it would not end with the viewer. */
static void take_stream(int tether)
{
    viewer_open(&kept.viewer, fcntl(STREAM_IN, F_DUPFD_CLOEXEC, 3),
                fcntl(STREAM_OUT, F_DUPFD_CLOEXEC, 3), tether, 0);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < 3; fd++)
        dup2(nothing, fd);
    close_fd(&nothing);
}

void keeper_run(json_t *request, int listener, const char *path, int tether, int whole_input)
{
    setsid();
    watch_children();
    kept.listener = listener;
    kept.path = path;
    kept.began_ms = monotonic_ms();
    json_t *failure = process_start(&kept.process, request, whole_input);
    if (failure) {
        forget();
        frame_write_message(STREAM_OUT, FRAME_LAST, failure);
        _exit(EXIT_FAILURE);
    }
    close_fd(&whole_input);
    take_stream(tether);

    int64_t timeout_ms = field_ms(request, "timeout_seconds", 0);
    int64_t max_bytes = field_integer(request, "max_output_bytes");
    kept.timeout_at_ms = timeout_ms ? kept.began_ms + timeout_ms : 0;
    kept.room[0] = kept.room[1] = max_bytes ? (size_t)max_bytes : SIZE_MAX;
    kept.is_detached = field_flag(request, "detach");
    kept.record = first_record(request);
    while (kept.process.cannot_run && !has_ended()) /* so that the first record has the exit code */
        take_turn(-1);
    if (viewer_is_open(&kept.viewer))
        viewer_tell(&kept.viewer, as_message("started", describe()));

    for (;;) {
        if (viewer_is_open(&kept.viewer) && !serve_viewer())
            lose_viewer();
        int wait_ms = keep_time();
        if (!is_needed())
            _exit(EXIT_SUCCESS);
        take_turn(wait_ms);
    }
}
