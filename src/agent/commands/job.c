#include "agent/commands/job.h"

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

static ssize_t read_stream(struct job *job, struct job_stream *stream)
{
    char bytes[READ_BYTES];
    ssize_t got = read(event_get_fd(stream->reader), bytes, sizeof bytes);
    if (got > 0) {
        size_t kept = MIN((size_t)got, job->max_output_bytes - stream->total);
        evbuffer_add(stream->bytes, bytes, kept);
        stream->total += kept;
        job->truncated |= kept < (size_t)got;
    }
    return got;
}

static void on_output(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct job *job = context;
    struct job_stream *stream = &job->streams[0];
    if (!stream->reader || event_get_fd(stream->reader) != fd)
        stream++;

    if (read_stream(job, stream) == 0)
        close_event(&stream->reader);
    else if (evbuffer_get_length(stream->bytes) >= JOB_HELD_BYTES)
        event_del(stream->reader);
    event_active(job->changed, 0, 0);
}

void job_read_on(struct job *job)
{
    for (struct job_stream *stream = job->streams; stream < job->streams + 2; stream++) {
        if (stream->reader && evbuffer_get_length(stream->bytes) < JOB_HELD_BYTES)
            event_add(stream->reader, NULL);
    }
}

/* Takes what is in the pipe now and no more: something left in the background may write on. */
static void read_rest(struct job *job, struct job_stream *stream)
{
    int waiting = 0;
    if (stream->reader)
        ioctl(event_get_fd(stream->reader), FIONREAD, &waiting);
    for (ssize_t got = 1; waiting > 0 && got > 0; waiting -= (int)got)
        got = read_stream(job, stream);
    close_event(&stream->reader);
}

void job_end(struct job *job)
{
    read_rest(job, &job->streams[0]);
    read_rest(job, &job->streams[1]);
    close_event(&job->answer);
    job->over = true;
}

static void on_answer(evutil_socket_t fd, short events, void *context)
{
    struct job *job = context;
    if (shim_receive(fd, &job->report, sizeof job->report, NULL) == RECEIPT_NOTHING_YET)
        job->timed_out = events & EV_TIMEOUT;
    job_end(job);
    event_active(job->changed, 0, 0);
}

/* A workload of another user must be able to reopen the pipe as /dev/stdout. */
static bool open_stream(struct job *job, struct event_base *base, int index, struct shim_fds *fds)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    fds->fd[EXEC_STDOUT + index] = ends[1];
    fds->fd[EXEC_STDOUT_READER + index] = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    job->streams[index].reader = event_new(base, ends[0], EV_READ | EV_PERSIST, on_output, job);
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && fchmod(ends[0], DEFFILEMODE) == 0;
}

static bool send_order(struct job *job, struct event_base *base, const struct job_order *order,
                       int socket)
{
    struct shim_order message = { order->kind };
    if (order->kind != ORDER_EXEC)
        return shim_send(socket, &message, sizeof message, NULL);

    struct shim_fds fds = { .count = EXEC_CALLER };
    memset(fds.fd, -1, sizeof fds.fd);
    fds.fd[EXEC_LINE] = memory_file(order->line, strlen(order->line) + 1);
    fds.fd[EXEC_STDIN] = memory_file(order->input, order->input_size);
    bool sent = open_stream(job, base, 0, &fds) && open_stream(job, base, 1, &fds) &&
                shim_send(socket, &message, sizeof message, &fds);
    shim_fds_close(&fds);
    return sent;
}

void job_start(struct job *job, struct event_base *base, const struct job_order *order)
{
    bool gone;
    int socket = shims_connect(order->directory, &gone);
    job->max_output_bytes = order->max_output_bytes;
    job->changed = order->changed;
    if (socket < 0 || !send_order(job, base, order, socket)) {
        close_fd(&socket);
        job->report.cause = gone ? CAUSE_NOT_RUNNING : CAUSE_BUSY;
        job_end(job);
        return;
    }

    job->over = false;
    job->answer = event_new(base, socket, EV_READ, on_answer, job);
    timer_start(job->answer, order->timeout_ms);
    job_read_on(job);
}

struct job *job_new(void)
{
    struct job *job = g_new0(struct job, 1);
    job->over = true;
    job->streams[0].bytes = evbuffer_new();
    job->streams[1].bytes = evbuffer_new();
    return job;
}

void job_free(struct job *job)
{
    job_end(job);
    evbuffer_free(job->streams[0].bytes);
    evbuffer_free(job->streams[1].bytes);
    g_free(job);
}
