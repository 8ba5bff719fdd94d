#include "microvm/wire/relay.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

void relay_add_source(struct stream_relay *relay, int number, int descriptor)
{
    relay->streams[number].descriptor = descriptor;
    relay->streams[number].is_source = true;
    relay->streams[number].bytes_left = SIZE_MAX;
}

void relay_add_sink(struct stream_relay *relay, int number, int descriptor)
{
    relay->streams[number].descriptor = descriptor;
}

static void end_stream(struct relay_stream *stream)
{
    close(stream->descriptor);
    stream->descriptor = -1;
    stream->is_busy = false;
    stream->bytes_left = 0;
}

static void read_source(struct stream_relay *relay, int number)
{
    struct relay_stream *stream = &relay->streams[number];
    ssize_t got =
        read(stream->descriptor, stream->buffer, MIN(FRAME_MAX_BYTES, stream->bytes_left));
    if (got < 0 && errno == EAGAIN)
        return;
    frame_send(relay->channel, FRAME_DATA, number, stream->buffer, MAX(got, 0));
    if (got <= 0) {
        end_stream(stream);
        return;
    }
    stream->bytes_left -= got;
    stream->is_busy = true;
}

/* Bytes that nobody reads any more are dropped, so that their sender can finish. */
static void write_sink(struct stream_relay *relay, int number)
{
    struct relay_stream *stream = &relay->streams[number];
    size_t unwritten = stream->buffered_bytes - stream->written_bytes;
    ssize_t written = write(stream->descriptor, stream->buffer + stream->written_bytes, unwritten);
    if (written < 0 && errno == EAGAIN)
        return;
    stream->written_bytes += written < 0 ? unwritten : (size_t)written;
    if (stream->written_bytes == stream->buffered_bytes) {
        stream->is_busy = false;
        frame_send(relay->channel, FRAME_ACK, number, NULL, 0);
    }
}

static void keep_for_writing(struct relay_stream *stream, const struct frame *frame)
{
    memcpy(stream->buffer, frame->bytes, frame->length);
    stream->buffered_bytes = frame->length;
    stream->written_bytes = 0;
    stream->is_busy = true;
}

static enum relay_event receive(struct stream_relay *relay)
{
    struct frame frame;
    if (!frame_receive(relay->channel, &frame))
        return RELAY_CLOSED;
    if (frame.kind == FRAME_EXIT) {
        relay->exit_code = frame.number;
        return RELAY_EXITED;
    }
    if (frame.kind == FRAME_TERMINATE)
        return RELAY_TERMINATE;
    if (frame.number >= RELAY_STREAMS)
        return RELAY_CLOSED;
    struct relay_stream *stream = &relay->streams[frame.number];
    if (frame.kind != (stream->is_source ? FRAME_ACK : FRAME_DATA))
        return RELAY_CLOSED;
    if (stream->is_source)
        stream->is_busy = false;
    else if (frame.length > 0)
        keep_for_writing(stream, &frame);
    else if (frame.number == STDIN_FILENO) /* the host keeps its outputs, for its own errors */
        end_stream(stream);
    return RELAY_MOVED;
}

static struct pollfd interest(const struct relay_stream *stream)
{
    if (stream->is_source && !stream->is_busy && stream->bytes_left > 0)
        return (struct pollfd){ stream->descriptor, POLLIN };
    if (!stream->is_source && stream->is_busy)
        return (struct pollfd){ stream->descriptor, POLLOUT };
    return (struct pollfd){ -1 };
}

enum relay_event relay_step(struct stream_relay *relay, int wake)
{
    enum { CHANNEL = RELAY_STREAMS, WAKE, POLLED };
    struct pollfd polled[POLLED] = {
        [CHANNEL] = { relay->channel, POLLIN },
        [WAKE] = { wake, POLLIN },
    };
    for (int number = 0; number < RELAY_STREAMS; number++)
        polled[number] = interest(&relay->streams[number]);
    if (poll(polled, POLLED, -1) < 0)
        return RELAY_MOVED;
    if (polled[WAKE].revents)
        return RELAY_WOKEN;
    for (int number = 0; number < RELAY_STREAMS; number++) {
        if (!polled[number].revents)
            continue;
        if (relay->streams[number].is_source)
            read_source(relay, number);
        else
            write_sink(relay, number);
    }
    return polled[CHANNEL].revents ? receive(relay) : RELAY_MOVED;
}

void relay_limit_to_written(struct stream_relay *relay)
{
    for (int number = 0; number < RELAY_STREAMS; number++) {
        struct relay_stream *stream = &relay->streams[number];
        int waiting_bytes = 0;
        if (stream->is_source && ioctl(stream->descriptor, FIONREAD, &waiting_bytes) == 0)
            stream->bytes_left = waiting_bytes;
    }
}

bool relay_is_flushed(const struct stream_relay *relay)
{
    for (int number = 0; number < RELAY_STREAMS; number++) {
        const struct relay_stream *stream = &relay->streams[number];
        if (stream->is_source && (stream->is_busy || stream->bytes_left > 0))
            return false;
    }
    return true;
}
