#include "microvm/wire/frame.h"

#include <sys/socket.h>
#include <sys/uio.h>

size_t frame_size(const struct frame *frame)
{
    return FRAME_HEADER_BYTES + frame->length;
}

bool frame_send(int channel, enum frame_kind kind, int number, const void *bytes, size_t length)
{
    struct frame header;
    header.channel = 0;
    header.kind = kind;
    header.number = number;
    header.length = length;
    struct iovec parts[] = { { &header, FRAME_HEADER_BYTES }, { (void *)bytes, length } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
    return sendmsg(channel, &message, MSG_NOSIGNAL) > 0;
}

bool frame_receive(int channel, struct frame *frame)
{
    ssize_t size = recv(channel, frame, sizeof *frame, 0);
    return size >= (ssize_t)FRAME_HEADER_BYTES && (size_t)size == frame_size(frame);
}
