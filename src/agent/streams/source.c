#include "agent/streams/source.h"

#include "agent/copies/shims.h"
#include "agent/streams/feeds.h"
#include "stream/frame.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REPORT_WITHIN_MS = 1000, ENDS_WITHIN_MS = 250, COMPLAINT_MAX_BYTES = 300 };

static void start_helper(struct source *source, const struct host_stream *stream, int far_end)
{
    int errors[2] = { -1, -1 }, nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct shim_order order = { ORDER_SERVE };
    source->shim = shims_connect(stream->directory, &source->shim_is_gone);
    bool has_pipe = pipe2(errors, O_CLOEXEC | O_NONBLOCK) == 0;
    struct shim_fds fds = {
        {
            [EXEC_LINE] = helper_file_prepare(stream->helper),
            [EXEC_STDIN] = far_end,
            [EXEC_STDOUT] = far_end,
            [EXEC_STDERR] = errors[1],
            [EXEC_STDOUT_READER] = nothing,
            [EXEC_STDERR_READER] = errors[0],
        },
        EXEC_CALLER,
    };
    if (!has_pipe || !shim_send(source->shim, &order, sizeof order, &fds))
        close_fd(&source->shim);
    source->errors = errors[0];
    close_fd(&errors[1]);
    close_fd(&nothing);
    close_fd(&far_end);
}

struct feeding {
    const struct host_stream *stream;
    int fd;
};

static void *feed(void *data)
{
    g_autofree struct feeding *feeding = data;
    (feeding->stream->source == SOURCE_LOG ? feed_log : feed_stats)(feeding->stream, feeding->fd);
    close_fd(&feeding->fd);
    return NULL;
}

static void start_feed(struct source *source, const struct host_stream *stream, int far_end)
{
    struct feeding *feeding = g_new(struct feeding, 1);
    *feeding = (struct feeding){ stream, far_end };
    source->thread = g_thread_try_new("feed", feed, feeding, NULL);
    if (!source->thread) {
        g_free(feeding);
        close_fd(&far_end);
    }
}

void source_open(struct source *source, const struct host_stream *stream)
{
    int ends[2];
    *source = (struct source){ -1, -1, -1 };
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    source->fd = ends[0];
    fcntl(source->fd, F_SETFL, O_NONBLOCK);
    (stream->source == SOURCE_HELPER ? start_helper : start_feed)(source, stream, ends[1]);
}

static enum shim_receipt await_report(int shim, struct shim_report *report, int within_ms)
{
    enum shim_receipt receipt = RECEIPT_NOTHING_YET;
    *report = (struct shim_report){ 0 };
    while (receipt == RECEIPT_NOTHING_YET &&
           poll(&(struct pollfd){ shim, POLLIN }, 1, within_ms) != 0)
        receipt = shim_receive(shim, report, sizeof *report, NULL);
    return receipt;
}

json_t *source_explain(struct source *source)
{
    struct shim_report report = { .cause = source->shim_is_gone ? CAUSE_NOT_RUNNING : CAUSE_BUSY };
    struct shim_report nothing;
    enum shim_receipt receipt =
        source->shim < 0 ? RECEIPT_MESSAGE : await_report(source->shim, &report, REPORT_WITHIN_MS);
    if (report.cause == CAUSE_NOT_RUNNING)
        return frame_error("not_running", "the sandbox is not running");
    if (report.cause == CAUSE_BUSY)
        return frame_error("command_failed",
                           "the sandbox or its host has no room for another process");
    /* When a sandbox ends, its init may have time to say that the helper was killed. */
    if (receipt == RECEIPT_CLOSED ||
        await_report(source->shim, &nothing, ENDS_WITHIN_MS) == RECEIPT_CLOSED)
        return frame_error("not_running", "the sandbox ended while the command ran");

    char words[COMPLAINT_MAX_BYTES + 1] = "";
    if (read(source->errors, words, COMPLAINT_MAX_BYTES) > 0)
        return frame_error("command_failed", "tenure-helper failed in the sandbox: %s",
                           g_strstrip(words));
    return frame_error("command_failed", "tenure-helper was killed in the sandbox, by one of its "
                                         "processes or for want of memory");
}

void source_close(struct source *source)
{
    close_fd(&source->fd);
    close_fd(&source->shim);
    close_fd(&source->errors);
    if (source->thread)
        g_thread_join(g_steal_pointer(&source->thread));
}
