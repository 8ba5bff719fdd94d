#include "shim/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(EXEC_FD_COUNT * sizeof(int))];
};

bool shim_send(int socket, const void *message, size_t size, const struct shim_fds *fds)
{
    union rights rights = { .bytes = { 0 } };
    struct iovec body = { (void *)message, size };
    struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };
    if (fds) {
        size_t bytes = fds->count * sizeof(int);
        rights.header.cmsg_len = CMSG_LEN(bytes);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), fds->fd, bytes);
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(bytes);
    }
    return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

enum shim_receipt shim_receive(int socket, void *message, size_t size, struct shim_fds *fds)
{
    union rights rights;
    struct iovec body = { memset(message, 0, size), size };
    struct msghdr packet = { .msg_iov = &body, .msg_iovlen = 1 };
    if (fds) {
        fds->count = 0;
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_LEN(sizeof fds->fd);
    }

    ssize_t got = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that left with orders unread shows as a reset, ahead of its last messages. */
    if (got < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNRESET))
        return RECEIPT_NOTHING_YET;
    if (got <= 0)
        return RECEIPT_CLOSED;

    if (fds && CMSG_FIRSTHDR(&packet)) {
        fds->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->fd, CMSG_DATA(&rights.header), fds->count * sizeof(int));
    }
    return RECEIPT_MESSAGE;
}

void shim_fds_close(struct shim_fds *fds)
{
    while (fds->count > 0)
        close_fd(&fds->fd[--fds->count]);
}

void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
