#include "ports/published.h"

#include "base/timer.h"
#include "ports/carry.h"
#include "shim/protocol.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

/* Helpers count among a sandbox's execs, of which its owner must still be able to have some. */
enum { CONNECTIONS_MAX = 1024, FRAMED_CONNECTIONS_MAX = 64, OPENINGS_MAX = 16 };

enum { PROBE_SOON_MS = 10, PROBE_CLOSED_MS = 250, PROBE_OPEN_MS = 2000, BACKLOG = 1024 };
enum { KEEPALIVE_SECONDS = 60 };

struct published_port {
    struct published *published;
    int inside;
    struct sockaddr_storage address;
    int address_bytes;
    struct event *listener; /* NULL while it refuses */
    struct event *next_probe;
    bool is_probing, failed_to_listen;
    int64_t pause_ms;
    enum ports_verdict verdict;
};

struct new_client {
    struct published_port *port;
    int client;
};

static bool has_room(const struct published *published)
{
    return published->openings < OPENINGS_MAX &&
           published->connections <
               (published->source.framed ? FRAMED_CONNECTIONS_MAX : CONNECTIONS_MAX);
}

static void review(struct published *published)
{
    for (guint i = 0; i < published->ports->len; i++) {
        struct event *listener = ((struct published_port *)published->ports->pdata[i])->listener;
        if (listener && has_room(published))
            event_add(listener, NULL);
        else if (listener)
            event_del(listener);
    }
    published->changed();
}

static void stop_listening(struct published_port *port)
{
    if (!port->listener)
        return;
    int fd = event_get_fd(port->listener);
    g_clear_pointer(&port->listener, event_free);
    close_fd(&fd);
}

static void probe_now(struct published_port *port)
{
    port->pause_ms = PROBE_SOON_MS;
    if (!port->is_probing)
        timer_start(port->next_probe, 0);
}

static void on_connection_over(void *context)
{
    struct published *published = context;
    published->connections--;
    review(published);
}

static void on_line(void *caller, enum line_outcome outcome, struct port_line line)
{
    g_autofree struct new_client *arrival = caller;
    struct published *published = arrival->port->published;
    published->openings--;
    if (outcome == LINE_OPEN) {
        carry(published->source.base, arrival->client, line, on_connection_over, published);
    } else {
        reset_connection(&arrival->client);
        published->connections--;
        probe_now(arrival->port);
    }
    review(published);
}

static void on_client(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct published_port *port = context;
    int client = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED)
            event_del(port->listener); /* out of descriptors: until the next review */
        return;
    }
    struct new_client *arrival = g_new(struct new_client, 1);
    *arrival = (struct new_client){ port, client };
    port->published->connections++;
    port->published->openings++;
    line_open(&port->published->source, port->inside, LINE_TO_CARRY, on_line, arrival);
    review(port->published);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Connections inherit the options. */
static void start_listening(struct published_port *port)
{
    int fd = socket(port->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    if (bind(fd, (struct sockaddr *)&port->address, (socklen_t)port->address_bytes) == 0 &&
        listen(fd, BACKLOG) == 0) {
        port->listener =
            event_new(port->published->source.base, fd, EV_READ | EV_PERSIST, on_client, port);
        return;
    }
    if (!port->failed_to_listen)
        warn("cannot publish port %d", port->inside);
    port->failed_to_listen = true;
    close_fd(&fd);
}

static void take_outcome(struct published_port *port, enum line_outcome outcome)
{
    if (outcome == LINE_OPEN && !port->listener)
        start_listening(port);
    if (outcome == LINE_REFUSED || outcome == LINE_ASLEEP)
        stop_listening(port);
    if (outcome == LINE_OPEN || outcome == LINE_REFUSED)
        port->verdict = port->listener ? VERDICT_ACCEPTING : VERDICT_NOT_ACCEPTING;
}

static void on_probed(void *caller, enum line_outcome outcome, struct port_line line)
{
    struct published_port *port = caller;
    line_close(&line);
    port->is_probing = false;
    if (port->published->is_down)
        return;
    take_outcome(port, outcome);
    timer_start(port->next_probe, port->listener ? PROBE_OPEN_MS : port->pause_ms);
    port->pause_ms = MIN(2 * port->pause_ms, PROBE_CLOSED_MS);
    review(port->published);
}

static void on_probe_due(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct published_port *port = context;
    port->is_probing = !port->published->is_down;
    if (port->is_probing)
        line_open(&port->published->source, port->inside, LINE_TO_PROBE, on_probed, port);
}

bool published_add(struct published *published, const char *endpoint)
{
    char *address;
    struct published_port *port = g_new(struct published_port, 1);
    *port = (struct published_port){ published, (int)strtol(endpoint, &address, 10),
                                     .address_bytes = sizeof port->address };
    port->next_probe = evtimer_new(published->source.base, on_probe_due, port);
    g_ptr_array_add(published->ports, port);
    return *address == ' ' &&
           evutil_parse_sockaddr_port(address + 1, (struct sockaddr *)&port->address,
                                      &port->address_bytes) == 0;
}

void published_set_down(struct published *published, bool is_down)
{
    published->is_down = is_down;
    for (guint i = 0; i < published->ports->len; i++) {
        if (is_down)
            take_outcome(published->ports->pdata[i], LINE_REFUSED);
        else
            probe_now(published->ports->pdata[i]);
    }
    review(published);
}

enum ports_verdict published_verdict(const struct published *published)
{
    enum ports_verdict verdict = VERDICT_ACCEPTING;
    for (guint i = 0; i < published->ports->len && verdict != VERDICT_NOT_ACCEPTING; i++) {
        const struct published_port *port = published->ports->pdata[i];
        if (port->verdict != VERDICT_ACCEPTING)
            verdict = port->verdict;
    }
    return verdict;
}
