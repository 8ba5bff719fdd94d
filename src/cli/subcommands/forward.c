/* tenure forward, which listens on local ports until it is stopped. Each connection gets a thread,
 * in streams/forwarding.c, so one that is slow to open or to read holds up no other. */
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/streams/forwarding.h"
#include "cli/subcommands/table.h"

#define USUAL_ADDRESS "127.0.0.1"

/* Past this many, connections wait in the listener's queue. Each takes three descriptors. */
enum { CONNECTIONS_MAX = 256, REST_MS = 50 };

const struct flag forward_flags[] = {
    { "address", FLAG_TEXT, "IP", "Listen on this address (default: " USUAL_ADDRESS ")" },
    { NULL },
};

struct port {
    guint64 local, remote;
    char *path;
};

struct accepted {
    const struct tenure_client *client;
    const char *path;
    int fd;
};

static gint connection_count;

static struct port read_port(const char *sandbox, const char *text)
{
    struct port port;
    g_auto(GStrv) ends = g_strsplit(text, ":", 2);
    if (!*text || !g_ascii_string_to_unsigned(ends[0], 10, 0, UINT16_MAX, &port.local, NULL) ||
        !g_ascii_string_to_unsigned(ends[ends[1] ? 1 : 0], 10, 1, UINT16_MAX, &port.remote, NULL))
        quit(EXIT_MISUSE, "forward needs PORT or LOCAL:PORT, such as 8080:3000, not \"%s\"", text);
    g_autofree char *suffix = g_strdup_printf("/forward?port=%d", (int)port.remote);
    port.path = sandbox_path(sandbox, suffix);
    return port;
}

/* Fills in the local port, if that was left to the kernel. */
static int listen_on(const char *address, struct port *port)
{
    char service[NI_MAXSERV];
    struct addrinfo *found, hints = { AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
    g_snprintf(service, sizeof service, "%d", (int)port->local);
    if (getaddrinfo(address, service, &hints, &found) != 0)
        quit(EXIT_MISUSE, "--address needs an IP address, not \"%s\"", address);
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, found->ai_addr, &found->ai_addrlen) < 0)
        quit(EXIT_FAILURE, "cannot listen on port %s of %s: %s", service, address, strerror(errno));
    getnameinfo(found->ai_addr, found->ai_addrlen, NULL, 0, service, sizeof service,
                NI_NUMERICSERV);
    port->local = g_ascii_strtoull(service, NULL, 10);
    freeaddrinfo(found);
    return fd;
}

static void announce(const struct invocation *invocation, const char *address,
                     const struct port *port)
{
    json_auto_t *line = json_pack("{ss si si}", "address", address, "local_port", (int)port->local,
                                  "port", (int)port->remote);
    bool is_six = strchr(address, ':') != NULL;
    if (invocation->json)
        print_json_line(line);
    else
        say("Forwarding %s%s%s:%d to %s:%d", is_six ? "[" : "", address, is_six ? "]" : "",
            (int)port->local, operand(invocation, 0), (int)port->remote);
    fflush(stdout);
}

static void *serve(void *argument)
{
    g_autofree struct accepted *connection = argument;
    forward_connection(connection->client, connection->path, connection->fd);
    g_atomic_int_add(&connection_count, -1);
    return NULL;
}

static void take_connection(const struct tenure_client *client, int listener, const char *path)
{
    int fd = g_atomic_int_get(&connection_count) < CONNECTIONS_MAX
                 ? accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)
                 : -1;
    if (fd < 0) {
        g_usleep(REST_MS * 1000);
        return;
    }
    struct accepted connection = { client, path, fd };
    g_atomic_int_inc(&connection_count);
    g_thread_unref(g_thread_new("forward", serve, g_memdup2(&connection, sizeof connection)));
}

/* Asks something that needs a stream, but that no server in the sandbox sees. */
static void require_streams(struct invocation *invocation)
{
    g_autofree char *path = sandbox_path(operand(invocation, 0), "/fs/stat?path=.");
    json_decref(remote_ask_stream(invocation, "forward", "GET", path, NULL));
}

int forward_main(struct invocation *invocation)
{
    const char *given = flag_text(invocation, "address"), *address = given ? given : USUAL_ADDRESS;
    guint count = invocation->operands->len - 1;
    g_autofree struct port *ports = g_new(struct port, count);
    g_autofree struct pollfd *listeners = g_new(struct pollfd, count);
    for (guint i = 0; i < count; i++)
        ports[i] = read_port(operand(invocation, 0), operand(invocation, i + 1));
    for (guint i = 0; i < count; i++)
        listeners[i] = (struct pollfd){ listen_on(address, &ports[i]), POLLIN };
    require_streams(invocation);
    signal(SIGPIPE, SIG_IGN);
    for (guint i = 0; i < count; i++)
        announce(invocation, address, &ports[i]);

    while (poll(listeners, count, -1) >= 0 || errno == EINTR) {
        for (guint i = 0; i < count; i++) {
            if (listeners[i].revents)
                take_connection(remote_client(invocation), listeners[i].fd, ports[i].path);
        }
    }
    quit(EXIT_FAILURE, "cannot wait for connections: %s", strerror(errno));
}
