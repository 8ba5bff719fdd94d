#include "agent/streams/feeds.h"

#include "agent/drivers/usage.h"
#include "base/clock.h"
#include "shim/ring.h"
#include "stream/frame_io.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <unistd.h>

enum { LOOK_SOON_MS = 2, LOOK_AT_LEAST_EVERY_MS = 100, SAMPLE_MS = 250, MB = 1 << 20 };

const char *feed_log_name(const json_t *order)
{
    const char *asked = field_text(order, "log");
    if (g_strcmp0(asked, "stdout") == 0)
        return SHIM_STDOUT_LOG;
    return g_strcmp0(asked, "stderr") == 0 ? SHIM_STDERR_LOG : SHIM_LOG;
}

/* False if the stream has gone. All that comes in is pings. */
static bool rest(int fd, int ms)
{
    char pings[64];
    return poll(&(struct pollfd){ fd, POLLIN }, 1, ms) <= 0 || read(fd, pings, sizeof pings) > 0;
}

static bool say_position(int fd, const char *type, const struct host_stream *stream, uint64_t at)
{
    return frame_write_message(fd, FRAME_MESSAGE,
                               json_pack("{ss sI sI}", "type", type, "offset", (json_int_t)at,
                                         "fencing_token", (json_int_t)stream->fencing_token));
}

/* Looks at intervals, since a user has too few inotify instances for one each. */
static json_t *send_log(const struct host_stream *stream, int fd, int log, uint64_t at)
{
    g_autofree char *bytes = g_malloc(FRAME_DATA_MAX_BYTES);
    uint64_t end = field_flag(stream->order, "follow") ? UINT64_MAX : ring_written(log);
    bool open = say_position(fd, "started", stream, at);
    for (int wait_ms = LOOK_SOON_MS; open && at < end;) {
        bool had_ended = stream->copy_has_ended;
        ssize_t got = ring_read_from(log, at, bytes, MIN(end - at, FRAME_DATA_MAX_BYTES));
        if (got == 0 && (had_ended || end != UINT64_MAX))
            break;
        if (got < 0) {
            at = ring_oldest(log);
            open = say_position(fd, "gap", stream, at);
        } else if (got > 0) {
            at += (uint64_t)got;
            open = frame_write(fd, FRAME_STDOUT, bytes, (size_t)got);
        } else {
            open = rest(fd, wait_ms);
        }
        wait_ms = got ? LOOK_SOON_MS : MIN(2 * wait_ms, LOOK_AT_LEAST_EVERY_MS);
    }
    return json_pack("{ss}", "type", "done");
}

void feed_log(const struct host_stream *stream, int fd)
{
    g_autofree char *path = g_build_filename(stream->directory, feed_log_name(stream->order), NULL);
    int log = open(path, O_RDONLY | O_CLOEXEC); /* one that is missing reads as empty */
    uint64_t asked = (uint64_t)field_integer(stream->order, "offset");
    uint64_t oldest = ring_oldest(log), written = ring_written(log);
    frame_write_message(fd, FRAME_LAST,
                        asked > written
                            ? frame_error("bad_range", "the offset is past the log's %llu bytes",
                                          (unsigned long long)written)
                            : send_log(stream, fd, log, MAX(asked, oldest)));
    close_fd(&log);
}

static double to_thousandths(double value)
{
    return round(MAX(value, 0) * 1000) / 1000;
}

void feed_stats(const struct host_stream *stream, int fd)
{
    const char *cgroups = stream->streams->copies->driver->cgroups.root;
    struct copy_usage before, after;
    int64_t began_ms = monotonic_ms();
    bool runs = usage_read(stream->directory, cgroups, false, &before);
    if (runs && !rest(fd, SAMPLE_MS))
        return;
    double seconds = (double)MAX(monotonic_ms() - began_ms, 1) / 1000;
    if (!runs || !usage_read(stream->directory, cgroups, true, &after)) {
        frame_write_message(fd, FRAME_LAST, frame_error("not_running", "the sandbox has ended"));
        return;
    }
    frame_write_message(
        fd, FRAME_LAST,
        json_pack("{ss sf sf sf sf sI}", "type", "done", "cpu_used",
                  to_thousandths((after.cpu_seconds - before.cpu_seconds) / seconds), "cpu_seconds",
                  to_thousandths(after.cpu_seconds), "memory_mb_used",
                  to_thousandths((double)after.memory_bytes / MB), "disk_mb_used",
                  to_thousandths((double)after.disk_bytes / MB), "processes",
                  (json_int_t)after.processes));
}
