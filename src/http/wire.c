#include "http/wire.h"

#include <errno.h>
#include <event2/buffer.h>
#include <glib.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH, KEEPALIVE_SECONDS = 20, KEEPALIVE_PROBES = 3 };

/* The queue of errors is the thread's: what stayed there would be blamed on the next connection. */
static int tls_failure(const struct wire *wire)
{
    int failure = SSL_get_error(wire->session, 0);

    ERR_clear_error();
    return failure;
}

/* Reads on only while more is likely to be there, so that a small request costs one system call. */
static ssize_t read_tls(struct wire *wire, char *bytes, size_t size)
{
    size_t total = 0, got;

    while (SSL_read_ex(wire->session, bytes + total, size - total, &got)) {
        total += got;
        if (total < size && (got == RECORD_BYTES || SSL_has_pending(wire->session)))
            continue;
        if (SSL_has_pending(wire->session))
            wire_poke(wire);
        return (ssize_t)total;
    }
    int failure = tls_failure(wire);
    wire->read_awaits_room = failure == SSL_ERROR_WANT_WRITE;
    if (wire->read_awaits_room)
        event_add(wire->writable, NULL);
    bool waits = wire->read_awaits_room || failure == SSL_ERROR_WANT_READ;
    wire->broken = !waits && failure != SSL_ERROR_ZERO_RETURN;
    if (total > 0 && !waits)
        wire_poke(wire);
    if (total > 0)
        return (ssize_t)total;
    return wire->broken ? WIRE_BROKEN : waits ? WIRE_NOTHING_YET : WIRE_ENDED;
}

ssize_t wire_read(struct wire *wire, char *bytes, size_t size)
{
    if (wire->broken)
        return WIRE_BROKEN;
    if (wire->session)
        return read_tls(wire, bytes, size);
    ssize_t got = recv(wire->fd, bytes, size, 0);
    wire->broken = got < 0 && errno != EAGAIN && errno != EINTR;
    return got >= 0 ? got : wire->broken ? WIRE_BROKEN : WIRE_NOTHING_YET;
}

/* Each write is a record and a packet of its own, so small pieces are put together first. */
static void flush_tls(struct wire *wire)
{
    for (size_t size, sent; (size = MIN(wire_backlog(wire), RECORD_BYTES)) > 0;) {
        const void *bytes = evbuffer_pullup(wire->output, (ssize_t)size);
        if (!SSL_write_ex(wire->session, bytes, size, &sent)) {
            wire->broken = tls_failure(wire) != SSL_ERROR_WANT_WRITE;
            return;
        }
        evbuffer_drain(wire->output, sent);
    }
}

void wire_flush(struct wire *wire)
{
    size_t before = wire_backlog(wire);

    if (before == 0 || wire->broken)
        return;
    if (wire->session)
        flush_tls(wire);
    else if (evbuffer_write(wire->output, wire->fd) < 0)
        wire->broken = errno != EAGAIN && errno != EINTR;
    wire->sent_bytes += before - wire_backlog(wire);
    if (wire_backlog(wire) > 0 && !wire->broken)
        event_add(wire->writable, NULL);
}

static void on_writable(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct wire *wire = argument;

    if (wire->read_awaits_room)
        wire_poke(wire);
    wire->read_awaits_room = false;
    wire_flush(wire);
    wire->wrote(wire->owner);
}

static void on_readable(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct wire *wire = argument;

    wire->can_read(wire->owner);
}

void wire_open(struct wire *wire, struct event_base *base, int fd, SSL_CTX *tls)
{
    wire->fd = fd;
    wire->session = tls ? SSL_new(tls) : NULL;
    wire->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, wire);
    wire->writable = event_new(base, fd, EV_WRITE, on_writable, wire);
    wire->output = evbuffer_new();
    if (tls && !(wire->session && SSL_set_fd(wire->session, fd)))
        g_error("out of memory for a new connection");
    if (tls)
        SSL_set_accept_state(wire->session);
    wire_want_input(wire, true);
}

static void say_goodbye(struct wire *wire)
{
    SSL *session = wire->session;

    if (!session || wire->broken)
        return;
    if (SSL_is_init_finished(session) && !(SSL_get_shutdown(session) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(session);
    ERR_clear_error();
}

void wire_close(struct wire *wire)
{
    say_goodbye(wire);
    SSL_free(wire->session);
    event_free(wire->readable);
    event_free(wire->writable);
    evbuffer_free(wire->output);
    close(wire->fd);
}

void wire_want_input(struct wire *wire, bool wanted)
{
    if (wanted == wire->wants_input)
        return;
    wire->wants_input = wanted;
    if (!wanted) {
        event_del(wire->readable);
        return;
    }
    event_add(wire->readable, NULL);
    if (wire->session && SSL_has_pending(wire->session))
        wire_poke(wire);
}

/* event_add would not start watching the socket of an event that is already due to run. */
void wire_poke(struct wire *wire)
{
    if (wire->wants_input)
        event_active(wire->readable, EV_READ, 0);
}

void wire_flush_soon(struct wire *wire)
{
    event_active(wire->writable, EV_WRITE, 0);
}

void wire_write(struct wire *wire, const void *bytes, size_t size)
{
    if (size > 0 && wire_backlog(wire) == 0)
        wire_flush_soon(wire);
    evbuffer_add(wire->output, bytes, size);
}

size_t wire_backlog(const struct wire *wire)
{
    return evbuffer_get_length(wire->output);
}

size_t wire_undelivered(const struct wire *wire)
{
    int queued = 0;

    ioctl(wire->fd, SIOCOUTQ, &queued);
    return wire_backlog(wire) + (size_t)queued;
}

void wire_end_output(struct wire *wire)
{
    say_goodbye(wire);
    shutdown(wire->fd, SHUT_WR);
}

bool wire_was_reset(const struct wire *wire)
{
    return poll(&(struct pollfd){ wire->fd }, 1, 0) > 0;
}

void wire_reset_on_close(struct wire *wire)
{
    wire->broken = true;
    setsockopt(wire->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
               sizeof(struct linger));
}

static void set_option(const struct wire *wire, int level, int name, int value)
{
    setsockopt(wire->fd, level, name, &value, sizeof value);
}

void wire_keep_alive(struct wire *wire)
{
    set_option(wire, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(wire, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(wire, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
    set_option(wire, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
}

void wire_set_priority(struct wire *wire, int priority)
{
    event_priority_set(wire->readable, priority);
    if (event_priority_set(wire->writable, priority) == 0 ||
        event_get_priority(wire->writable) == priority)
        return;
    event_del(wire->writable);
    event_priority_set(wire->writable, priority);
    wire_flush_soon(wire);
}
