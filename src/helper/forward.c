/* A connection to a port of the sandbox's own loopback. Each direction has a process. For a
 * published port it may instead be only a probe, or be handed over: see ports/line.h. */
#include "helper/replies.h"
#include "shim/protocol.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { CONNECT_WITHIN_SECONDS = 10 };

/* Input that was cut short must not look to the server as if it had ended. We may be killed at any
 * moment, so closing resets the connection until the input's end has come. */
static void set_reset_on_close(int fd, bool resets)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ resets }, sizeof(struct linger));
}

static int connect_to(const void *address, socklen_t size)
{
    struct timeval limit = { CONNECT_WITHIN_SECONDS };
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0 ||
        connect(fd, address, size) < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ 0 }, sizeof limit);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ 1 }, sizeof(int)); /* see deliver */
    set_reset_on_close(fd, true);
    return fd;
}

/* A server that is told "localhost" may listen on either. */
static int connect_to_port(uint16_t port)
{
    struct sockaddr_in four = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_in6 six = { AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    int fd = connect_to(&four, sizeof four), cause = errno;
    if (fd < 0)
        fd = connect_to(&six, sizeof six);
    errno = cause == EINPROGRESS ? ETIMEDOUT : cause;
    return fd;
}

/* Waits until the kernel has sent it all. Once the client has closed, the agent judges by what we
 * take from the stream whether the server is still reading, and when it has had everything. */
static bool deliver(int fd, const void *bytes, size_t size)
{
    return write_all(fd, bytes, size) && poll(&(struct pollfd){ fd, POLLOUT }, 1, -1) > 0;
}

static _Noreturn void carry_input(int fd)
{
    const void *bytes;
    ssize_t size;
    while ((size = frame_await_input(STREAM_IN, &bytes)) > 0 && deliver(fd, bytes, (size_t)size))
        continue;
    if (size < 0)
        kill(0, SIGKILL);
    if (size == 0) {
        set_reset_on_close(fd, false);
        shutdown(fd, SHUT_WR);
    }
    _exit(EXIT_SUCCESS);
}

/* The socket goes with one byte, which is the kind of frame that would have said "started". */
static json_t *hand_over(int fd)
{
    set_reset_on_close(fd, false);
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ 0 }, sizeof(int));
    shim_send(STREAM_OUT, &(char){ FRAME_MESSAGE }, 1, &(struct shim_fds){ { fd }, 1 });
    return NULL;
}

static json_t *end_probe(int fd)
{
    set_reset_on_close(fd, false);
    close(fd);
    say_started(json_object());
    return last_done();
}

json_t *serve_forward(const struct helper_job *job)
{
    static char bytes[FRAME_DATA_MAX_BYTES];
    int port = (int)field_integer(job->request, "port");
    int fd = connect_to_port((uint16_t)port);
    if (fd < 0)
        return frame_error("connect_failed", "cannot connect to port %d in the sandbox: %s", port,
                           strerror(errno));
    if (field_flag(job->request, "probe"))
        return end_probe(fd);
    if (field_flag(job->request, "hand_over"))
        return hand_over(fd);
    setpgid(0, 0);
    pid_t carrier = fork();
    if (carrier < 0)
        return frame_error("command_failed", "the sandbox has no room for another process");
    if (carrier == 0)
        carry_input(fd);

    say_started(json_object());
    ssize_t got;
    while ((got = read(fd, bytes, sizeof bytes)) > 0)
        send_output(bytes, (size_t)got);
    if (got < 0) {
        json_t *last = frame_error("connect_failed", "the connection to port %d was lost: %s", port,
                                   strerror(errno));
        kill(carrier, SIGKILL);
        return last;
    }
    send_output("", 0);
    waitpid(carrier, NULL, 0);
    return last_done();
}
