#include "agent/streams/pump.h"

#include "base/clock.h"
#include "stream/frame.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    USUAL_PING_MS = 15000,
    SILENCE_MIN_MS = 60000,
    PARTING_MS = 500,
    DRAIN_STALL_MS = 5000,
    DRAIN_LOOK_MS = 20,
    STEPS_BETWEEN_LOOKS = 64,
    UP_BYTES = FRAME_HEADER_BYTES + FRAME_DATA_MAX_BYTES + FRAME_HEADER_BYTES,
};

struct pump {
    struct tunnel *tunnel;
    struct source *source;
    int64_t ping_ms, sent_at_ms, heard_at_ms;
    int64_t give_up_at_ms; /* 0 until the agent stops */
    bool is_over;

    size_t down_start, down_end, up_bytes;
    GString *own;       /* a frame of ours for the controller */
    const char *unsent; /* of that, or of the one in `up` */
    size_t unsent_bytes;
    bool sent_last;

    char *down;  /* towards the source, as it comes */
    uint8_t *up; /* towards the controller: a frame, and the header of the next */
};

static void send_own(struct pump *pump, json_t *last)
{
    static const char ping[FRAME_HEADER_BYTES] = { FRAME_PING };
    g_string_truncate(pump->own, 0);
    if (last)
        frame_append_message(pump->own, FRAME_LAST, last);
    else
        g_string_append_len(pump->own, ping, sizeof ping);
    pump->sent_last = last != NULL;
    pump->unsent = pump->own->str;
    pump->unsent_bytes = pump->own->len;
}

static size_t frame_bytes(const struct pump *pump)
{
    return FRAME_HEADER_BYTES + (pump->up_bytes < FRAME_HEADER_BYTES ? 0 : frame_size(pump->up));
}

/* Each of these steps says whether it has moved anything. */

static bool read_source(struct pump *pump)
{
    size_t wanted = frame_bytes(pump);
    if (wanted > FRAME_HEADER_BYTES + FRAME_DATA_MAX_BYTES) {
        send_own(pump, frame_error("command_failed", "something other than tenure-helper wrote to "
                                                     "the stream; see the template's `helper`"));
    } else if (pump->up_bytes >= wanted) {
        pump->sent_last = pump->up[0] == FRAME_LAST;
        pump->unsent = (char *)pump->up;
        pump->unsent_bytes = wanted;
    } else {
        wanted += pump->up_bytes < FRAME_HEADER_BYTES ? 0 : FRAME_HEADER_BYTES;
        ssize_t got = read(pump->source->fd, pump->up + pump->up_bytes, wanted - pump->up_bytes);
        if (got < 0 && errno == EAGAIN)
            return false;
        if (got <= 0)
            send_own(pump, source_explain(pump->source));
        pump->up_bytes += (size_t)MAX(got, 0);
    }
    return true;
}

static bool write_tunnel(struct pump *pump)
{
    ssize_t done = tunnel_write(pump->tunnel, pump->unsent, pump->unsent_bytes);
    pump->is_over |= done == TUNNEL_CLOSED;
    if (done <= 0)
        return false;
    pump->sent_at_ms = monotonic_ms();
    pump->unsent += done;
    pump->unsent_bytes -= (size_t)done;
    size_t frame = frame_bytes(pump);
    if (pump->unsent_bytes == 0 && pump->unsent != pump->own->str + pump->own->len) {
        pump->up_bytes -= frame;
        memmove(pump->up, pump->up + frame, pump->up_bytes);
    }
    return true;
}

static bool step_up(struct pump *pump)
{
    if (pump->unsent_bytes > 0)
        return write_tunnel(pump);
    if (pump->sent_last)
        return false;
    if (pump->give_up_at_ms)
        send_own(pump,
                 frame_error("command_failed", "the host's agent stopped while the command ran"));
    else if (read_source(pump))
        return true;
    else if (monotonic_ms() >= pump->sent_at_ms + pump->ping_ms)
        send_own(pump, NULL);
    return pump->unsent_bytes > 0;
}

/* What a source that has ended does not take is dropped. Its last frame says why. */
static bool step_down(struct pump *pump)
{
    if (pump->down_start == pump->down_end) {
        ssize_t got = tunnel_read(pump->tunnel, pump->down, FRAME_DATA_MAX_BYTES);
        pump->is_over |= got == TUNNEL_CLOSED;
        if (got <= 0)
            return false;
        pump->down_start = 0;
        pump->down_end = (size_t)got;
    }
    pump->heard_at_ms = monotonic_ms();
    size_t size = pump->down_end - pump->down_start;
    ssize_t done = send(pump->source->fd, pump->down + pump->down_start, size, MSG_NOSIGNAL);
    if (done < 0 && errno == EAGAIN)
        return false;
    pump->down_start += done < 0 ? size : (size_t)done;
    return true;
}

static void await_news(struct pump *pump, int stop_fd, bool at_once)
{
    bool has_down = pump->down_start < pump->down_end;
    bool has_up = pump->unsent_bytes > 0;
    short of_source = (short)((has_down ? POLLOUT : 0) | (has_up || pump->sent_last ? 0 : POLLIN));
    struct pollfd watched[] = {
        { pump->tunnel->fd, (short)(POLLRDHUP | (has_down ? 0 : POLLIN) | (has_up ? POLLOUT : 0)) },
        { of_source ? pump->source->fd : -1, of_source },
        { pump->give_up_at_ms ? -1 : stop_fd, POLLIN },
    };
    int64_t wait_ms = has_up || pump->sent_last ? pump->ping_ms
                                                : pump->sent_at_ms + pump->ping_ms - monotonic_ms();
    if (pump->give_up_at_ms)
        wait_ms = pump->give_up_at_ms - monotonic_ms();
    poll(watched, G_N_ELEMENTS(watched), at_once ? 0 : (int)MAX(wait_ms, 0));

    int64_t now_ms = monotonic_ms();
    if (watched[2].revents)
        pump->give_up_at_ms = now_ms + PARTING_MS;
    bool is_silent = !has_down && !watched[0].revents &&
                     now_ms > pump->heard_at_ms + MAX(SILENCE_MIN_MS, 4 * pump->ping_ms);
    pump->is_over |= is_silent ||
                     (has_down && watched[0].revents & (POLLERR | POLLHUP | POLLRDHUP)) ||
                     (pump->give_up_at_ms && now_ms >= pump->give_up_at_ms);
}

/* A controller resets a stream that it cuts. */
static bool was_closed_in_order(const struct tunnel *tunnel)
{
    struct pollfd watched = { tunnel->fd, POLLRDHUP };
    return poll(&watched, 1, 0) > 0 && watched.revents == POLLRDHUP;
}

/* A client that closes in good order may be megabytes ahead of the source, which gets them for as
 * long as it keeps taking some. Its output is dropped, and nothing goes up: a ping would be
 * answered with a reset. */
static void drain_into_source(struct pump *pump, int stop_fd)
{
    int fd = pump->source->fd, unread_before = 0;
    for (int64_t moved_at_ms = monotonic_ms(); monotonic_ms() < moved_at_ms + DRAIN_STALL_MS;) {
        int unread = 0;
        while (step_down(pump))
            moved_at_ms = monotonic_ms();
        bool has_down = pump->down_start < pump->down_end;
        if (ioctl(fd, SIOCOUTQ, &unread) < 0 || (!has_down && unread == 0))
            return;
        if (unread < unread_before)
            moved_at_ms = monotonic_ms();
        unread_before = unread;

        struct pollfd watched[] = { { fd, has_down ? POLLIN | POLLOUT : POLLIN },
                                    { stop_fd, POLLIN } };
        poll(watched, G_N_ELEMENTS(watched), DRAIN_LOOK_MS);
        if (watched[1].revents ||
            (watched[0].revents & ~POLLOUT && read(fd, pump->up, UP_BYTES) <= 0))
            return;
    }
}

/* So that the source can act on the last that it was sent before it is killed. */
static void let_source_finish(struct pump *pump)
{
    int64_t until_ms = monotonic_ms() + PARTING_MS;
    int fd = pump->source->fd;
    if (pump->sent_last || shutdown(fd, SHUT_WR) < 0)
        return;
    while (monotonic_ms() < until_ms && poll(&(struct pollfd){ fd, POLLIN }, 1, PARTING_MS) > 0 &&
           read(fd, pump->up, UP_BYTES) > 0)
        continue;
}

/* False once neither side will move without a wait. */
static bool step_both(struct pump *pump)
{
    for (int steps = 0; steps < STEPS_BETWEEN_LOOKS; steps++) {
        /* Header, body, and on with it: a whole frame goes up before the other side is asked. */
        bool moved_up = step_up(pump);
        for (int more = 0; moved_up && more < 3 && step_up(pump);)
            more++;
        if ((!step_down(pump) && !moved_up) || pump->is_over)
            return false;
    }
    return true;
}

void pump_run(const struct host_stream *stream, struct tunnel *tunnel, struct source *source)
{
    g_autofree char *down = g_malloc(FRAME_DATA_MAX_BYTES);
    g_autofree uint8_t *up = g_malloc(UP_BYTES);
    g_autoptr(GString) own = g_string_new(NULL);
    struct pump pump = {
        .tunnel = tunnel,
        .source = source,
        .ping_ms = MAX(field_ms(stream->order, "ping_seconds", USUAL_PING_MS), 1),
        .sent_at_ms = monotonic_ms(),
        .heard_at_ms = monotonic_ms(),
        .own = own,
        .down = down,
        .up = up,
    };
    /* The controller is the one to close. Closing over its unread pings would lose our last frame.
     */
    while (!pump.is_over) {
        bool has_more = step_both(&pump);
        if (pump.sent_last)
            source_close(source);
        if (!pump.is_over)
            await_news(&pump, stream->streams->stop_fd, has_more);
    }
    if (stream->source == SOURCE_HELPER && !pump.sent_last && was_closed_in_order(tunnel))
        drain_into_source(&pump, stream->streams->stop_fd);
    let_source_finish(&pump);
}
