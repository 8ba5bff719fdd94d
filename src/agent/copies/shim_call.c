#include "agent/copies/shim_call.h"

#include "agent/copies/shims.h"
#include "base/timer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 64 * 1024 };

static void close_event(struct event **event)
{
    if (!*event)
        return;
    int fd = event_get_fd(*event);
    g_clear_pointer(event, event_free);
    close(fd);
}

static ssize_t read_stream(struct shim_call *call, struct shim_call_stream *stream)
{
    char bytes[READ_BYTES];
    ssize_t got = read(event_get_fd(stream->reader), bytes, sizeof bytes);
    if (got > 0) {
        size_t kept = MIN((size_t)got, call->max_output_bytes - stream->total);
        evbuffer_add(stream->bytes, bytes, kept);
        stream->total += kept;
        call->truncated |= kept < (size_t)got;
    }
    return got;
}

static void on_output(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct shim_call *call = context;
    struct shim_call_stream *stream = &call->streams[0];
    if (!stream->reader || event_get_fd(stream->reader) != fd)
        stream++;

    if (read_stream(call, stream) == 0)
        close_event(&stream->reader);
    else if (evbuffer_get_length(stream->bytes) >= SHIM_CALL_BUFFER_BYTES)
        event_del(stream->reader);
    event_active(call->changed, 0, 0);
}

void shim_call_resume_reading(struct shim_call *call)
{
    for (struct shim_call_stream *stream = call->streams; stream < call->streams + 2; stream++) {
        if (stream->reader && evbuffer_get_length(stream->bytes) < SHIM_CALL_BUFFER_BYTES)
            event_add(stream->reader, NULL);
    }
}

/* Takes what is in the pipe now and no more: something left in the background may write on. */
static void read_rest(struct shim_call *call, struct shim_call_stream *stream)
{
    int waiting = 0;
    if (stream->reader)
        ioctl(event_get_fd(stream->reader), FIONREAD, &waiting);
    for (ssize_t got = 1; waiting > 0 && got > 0; waiting -= (int)got)
        got = read_stream(call, stream);
    close_event(&stream->reader);
}

void shim_call_end(struct shim_call *call)
{
    read_rest(call, &call->streams[0]);
    read_rest(call, &call->streams[1]);
    close_event(&call->answer);
    call->over = true;
}

static void on_answer(evutil_socket_t fd, short events, void *context)
{
    struct shim_call *call = context;
    if (shim_receive(fd, &call->report, sizeof call->report, NULL) == RECEIPT_NOTHING_YET)
        call->timed_out = events & EV_TIMEOUT;
    shim_call_end(call);
    event_active(call->changed, 0, 0);
}

/* A workload of another user must be able to reopen the pipe as /dev/stdout. */
static bool open_stream(struct shim_call *call, struct event_base *base, int index,
                        struct shim_fds *fds)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    fds->fd[EXEC_STDOUT + index] = ends[1];
    fds->fd[EXEC_STDOUT_READER + index] = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    call->streams[index].reader = event_new(base, ends[0], EV_READ | EV_PERSIST, on_output, call);
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && fchmod(ends[0], DEFFILEMODE) == 0;
}

static bool send_order(struct shim_call *call, struct event_base *base,
                       const struct shim_call_order *order, int socket)
{
    struct shim_order message = { order->kind };
    if (order->kind != ORDER_EXEC) {
        struct shim_fds file = { { order->file }, order->kind == ORDER_GIVE_ENV };
        return shim_send(socket, &message, sizeof message, &file);
    }

    struct shim_fds fds = { .count = EXEC_CALLER };
    memset(fds.fd, -1, sizeof fds.fd);
    fds.fd[EXEC_LINE] = memory_file(order->line, strlen(order->line) + 1);
    fds.fd[EXEC_STDIN] = memory_file(order->input, order->input_size);
    bool sent = open_stream(call, base, 0, &fds) && open_stream(call, base, 1, &fds) &&
                shim_send(socket, &message, sizeof message, &fds);
    shim_fds_close(&fds);
    return sent;
}

void shim_call_start(struct shim_call *call, struct event_base *base,
                     const struct shim_call_order *order)
{
    bool gone;
    int socket = shims_connect(order->directory, &gone);
    call->max_output_bytes = order->max_output_bytes;
    call->changed = order->changed;
    if (socket < 0 || !send_order(call, base, order, socket)) {
        close_fd(&socket);
        call->report.cause = gone ? CAUSE_NOT_RUNNING : CAUSE_BUSY;
        shim_call_end(call);
        event_active(call->changed, 0, 0);
        return;
    }

    call->over = false;
    call->answer = event_new(base, socket, EV_READ, on_answer, call);
    timer_start(call->answer, order->timeout_ms);
    shim_call_resume_reading(call);
}

struct shim_call *shim_call_new(void)
{
    struct shim_call *call = g_new0(struct shim_call, 1);
    call->over = true;
    call->streams[0].bytes = evbuffer_new();
    call->streams[1].bytes = evbuffer_new();
    return call;
}

void shim_call_free(struct shim_call *call)
{
    shim_call_end(call);
    evbuffer_free(call->streams[0].bytes);
    evbuffer_free(call->streams[1].bytes);
    g_free(call);
}
