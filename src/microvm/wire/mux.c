/* The link is always read and never written with a wait: if both ends could block in a write, they
 * could block each other for good. */
#include "microvm/wire/mux.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

struct mux_channel {
    uint32_t id;
    int socket; /* -1 if all that is left is to send `last_word` */
    enum frame_kind last_word;
};

struct mux {
    int link;
    mux_open_fn *open;
    struct mux_channel channels[MUX_MAX_CHANNELS];
    size_t count;
    size_t turn; /* where the search for a channel with something to say begins */
    uint32_t last_id;
    struct frame incoming;
    size_t received_bytes;
    struct frame outgoing;
    size_t unsent_bytes;
};

static struct mux_channel *find_channel(struct mux *mux, uint32_t id)
{
    for (size_t i = 0; i < mux->count; i++)
        if (mux->channels[i].id == id)
            return &mux->channels[i];
    return NULL;
}

static void remove_channel(struct mux *mux, struct mux_channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    *channel = mux->channels[--mux->count];
}

static void accept_channel(struct mux *mux, int listener)
{
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket >= 0)
        mux->channels[mux->count++] = (struct mux_channel){ ++mux->last_id, socket, FRAME_CLOSE };
}

static void open_channel(struct mux *mux, const struct frame *frame)
{
    if (!mux->open || mux->count == MUX_MAX_CHANNELS)
        return;
    int opened = mux->open(frame);
    if (opened == MUX_IGNORED)
        return;
    mux->channels[mux->count++] = (struct mux_channel){
        .id = frame->channel,
        .socket = opened < 0 ? -1 : opened,
        .last_word = opened == MUX_ANSWERED ? FRAME_ACK : FRAME_CLOSE,
    };
}

static void deliver(struct mux *mux, const struct frame *frame)
{
    struct mux_channel *channel = find_channel(mux, frame->channel);
    if (!channel)
        open_channel(mux, frame);
    else if (frame->kind == FRAME_CLOSE)
        remove_channel(mux, channel);
    else if (send(channel->socket, frame, frame_size(frame), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        shutdown(channel->socket, SHUT_RDWR); /* its end, when read, tells the other side */
}

static bool read_link(struct mux *mux)
{
    struct frame *frame = &mux->incoming;
    for (;;) {
        bool has_header = mux->received_bytes >= FRAME_HEADER_BYTES;
        if (has_header && frame->length > FRAME_MAX_BYTES)
            return false;
        size_t missing =
            (has_header ? frame_size(frame) : FRAME_HEADER_BYTES) - mux->received_bytes;
        if (missing == 0) {
            mux->received_bytes = 0;
            deliver(mux, frame);
            return true;
        }
        ssize_t got = read(mux->link, (char *)frame + mux->received_bytes, missing);
        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        mux->received_bytes += got;
    }
}

static bool write_link(struct mux *mux)
{
    if (mux->unsent_bytes == 0)
        return true;
    const char *end = (const char *)&mux->outgoing + frame_size(&mux->outgoing);
    ssize_t written = write(mux->link, end - mux->unsent_bytes, mux->unsent_bytes);
    if (written < 0)
        return errno == EAGAIN;
    mux->unsent_bytes -= written;
    return true;
}

static void take_frame(struct mux *mux, struct mux_channel *channel)
{
    struct frame *frame = &mux->outgoing;
    uint32_t id = channel->id;
    if (channel->socket < 0 || !frame_receive(channel->socket, frame)) {
        frame->kind = channel->last_word;
        frame->number = 0;
        frame->length = 0;
        remove_channel(mux, channel);
    }
    frame->channel = id;
    mux->unsent_bytes = frame_size(frame);
}

static void take_turn(struct mux *mux, const struct pollfd *polled)
{
    for (size_t step = 1; step <= mux->count; step++) {
        size_t i = (mux->turn + step) % mux->count;
        if (mux->channels[i].socket < 0 || polled[i].revents) {
            mux->turn = i;
            take_frame(mux, &mux->channels[i]);
            return;
        }
    }
}

void mux_run(int link, int listener, mux_open_fn *open)
{
    static struct mux mux;
    mux = (struct mux){ link, open };
    fcntl(link, F_SETFL, O_NONBLOCK);
    while (write_link(&mux)) {
        bool is_sending = mux.unsent_bytes > 0;
        struct pollfd polled[2 + MUX_MAX_CHANNELS];
        polled[0] = (struct pollfd){ link, is_sending ? POLLIN | POLLOUT : POLLIN };
        polled[1] = (struct pollfd){ mux.count < MUX_MAX_CHANNELS ? listener : -1, POLLIN };
        size_t watched = is_sending ? 0 : mux.count;
        int timeout_ms = -1;
        for (size_t i = 0; i < watched; i++) {
            polled[2 + i] = (struct pollfd){ mux.channels[i].socket, POLLIN };
            if (mux.channels[i].socket < 0)
                timeout_ms = 0;
        }
        if (poll(polled, 2 + watched, timeout_ms) < 0)
            continue;
        if (!is_sending)
            take_turn(&mux, polled + 2);
        if (polled[1].revents)
            accept_channel(&mux, listener);
        if ((polled[0].revents & ~POLLOUT) && !read_link(&mux))
            return;
    }
}
