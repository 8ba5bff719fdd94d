/* Listens, and decides when to accept. What happens to a connection next is in connection.c. */
#include "http/server.h"

#include <errno.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "http/address.h"
#include "http/connection.h"
#include "http/limits.h"
#include "http/pool.h"
#include "http/target.h"
#include "http/tls.h"

enum {
    /* libevent accepts until none is waiting, which under a flood is never. An evicted connection
     * keeps its descriptor until the batch ends, so a batch must fit well inside the reserve. */
    ACCEPT_BATCH = HTTP_RESERVED_DESCRIPTORS / 4,
    ACCEPT_RETRY_MS = 20,
    KERNEL_UNSENT_BYTES = 64 << 10,
    WARN_EVERY_MS = 10000,
};

struct http_server {
    struct event_base *base;
    struct evconnlistener *listener;
    struct event *resume;
    struct pool *pool;
    int64_t max_connections;
    int batch_size;
    int64_t next_warning_ms;
    char *url, *tls_cert, *tls_key;
    SSL_CTX *tls;
    void (*handle)(struct call *call, void *context);
    bool (*streams_body)(const char *method, char *const *path);
    void *context;
};

static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int64_t connections_allowed(void)
{
    struct rlimit limit = { 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t reserved = MIN(HTTP_RESERVED_DESCRIPTORS, limit.rlim_cur / 2);
    return (int64_t)MIN(limit.rlim_cur - reserved, HTTP_MAX_CONNECTIONS);
}

static void warn_crowded(struct http_server *server, const char *cause)
{
    if (monotonic_ms() < server->next_warning_ms)
        return;
    server->next_warning_ms = monotonic_ms() + WARN_EVERY_MS;
    log_warn("out of connections; closing the least needed", "cause", cause, "limit",
             LOG_INT(server->max_connections));
}

static bool make_room(struct http_server *server)
{
    while (pool_size(server->pool) > server->max_connections) {
        warn_crowded(server, "the descriptor limit (LimitNOFILE, ulimit -n) allows no more");
        if (!pool_evict(server->pool))
            return false;
    }
    return true;
}

static void pause_accepting(struct http_server *server, int64_t delay_ms)
{
    server->batch_size = 0;
    evconnlistener_disable(server->listener);
    timer_start(server->resume, delay_ms);
}

static void on_resume(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct http_server *server = argument;

    server->max_connections = connections_allowed();
    if (make_room(server))
        evconnlistener_enable(server->listener);
    else
        pause_accepting(server, ACCEPT_RETRY_MS);
}

/* The socket stays readable after EMFILE, so the loop would spin on it. */
static void on_accept_error(G_GNUC_UNUSED struct evconnlistener *listener, void *argument)
{
    int cause = errno;
    struct http_server *server = argument;

    warn_crowded(server, g_strerror(cause));
    if (cause == EMFILE || cause == ENFILE)
        pool_evict(server->pool);
    pause_accepting(server, ACCEPT_RETRY_MS);
}

static void on_accept(G_GNUC_UNUSED struct evconnlistener *listener, evutil_socket_t fd,
                      G_GNUC_UNUSED struct sockaddr *peer, G_GNUC_UNUSED int size, void *argument)
{
    struct http_server *server = argument;

    connection_open(server->pool, fd, server->tls);
    if (!make_room(server) || ++server->batch_size == ACCEPT_BATCH)
        pause_accepting(server, 0);
}

static bool goes_ahead(const struct message *message, void *argument)
{
    struct http_server *server = argument;
    struct target target = { 0 };
    g_autofree char *problem = target_parse(message->head->str, &target);
    bool ahead = !problem && server->streams_body &&
                 server->streams_body(llhttp_method_name(message->method), target.path);

    target_clear(&target);
    return ahead;
}

static void on_request(struct connection *connection, void *argument)
{
    struct http_server *server = argument;
    struct call *call = call_open(server->base, connection);

    if (call)
        server->handle(call, server->context);
}

/* Gives NULL, or why not. */
static const char *bind_listener(struct http_server *server, const struct address *address)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    const unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    /* localhost counts as loopback, so it must not be left to the resolver. */
    const char *host = g_ascii_strcasecmp(address->host, "localhost") ? address->host : "127.0.0.1";
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, LOG_INT(address->port), &hints, &found);

    if (failure)
        return gai_strerror(failure);
    server->listener = evconnlistener_new_bind(server->base, NULL, NULL, flags, HTTP_LISTEN_BACKLOG,
                                               found->ai_addr, (int)found->ai_addrlen);
    failure = errno;
    freeaddrinfo(found);
    return server->listener ? NULL : g_strerror(failure);
}

static char *bound_url(const struct http_server *server, const char *listen)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV] = "";

    if (getsockname(evconnlistener_get_fd(server->listener), (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    return g_strdup_printf("%s://%.*s:%s", server->tls ? "https" : "http",
                           (int)(strrchr(listen, ':') - listen), listen, port);
}

/* Connections inherit these from the listener. */
static void tune_sockets(evutil_socket_t listener)
{
    const int on = 1;
    const int unsent_bytes = KERNEL_UNSENT_BYTES;

    /* Without it, each reply over TLS waits 40 ms for an ACK. */
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    /* Without it, the kernel hides megabytes from our limits for each client that does not read. */
    setsockopt(listener, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes, sizeof unsent_bytes);
}

static void serve(struct http_server *server)
{
    tune_sockets(evconnlistener_get_fd(server->listener));
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    server->max_connections = connections_allowed();
    evconnlistener_set_cb(server->listener, on_accept, server);
    evconnlistener_set_error_cb(server->listener, on_accept_error);
}

static bool parse_listen(const char *listen, struct address *address)
{
    return address_parse(listen, address) && address->port != ADDRESS_NO_PORT;
}

static bool start(struct http_server *server, const char *listen, char **error)
{
    struct address address;

    if (!server->tls_cert != !server->tls_key) {
        *error = g_strdup("TLS needs both a certificate and its key");
        return false;
    }
    if (!http_server_reload(server, error))
        return false;
    const char *problem = parse_listen(listen, &address) ? bind_listener(server, &address)
                                                         : "write HOST:PORT or [V6]:PORT";
    if (problem) {
        *error = g_strdup_printf("cannot listen on %s: %s", listen, problem);
        return false;
    }
    server->url = bound_url(server, listen);
    serve(server);
    return true;
}

struct http_server *http_server_open(struct event_base *base, const struct http_options *options,
                                     char **error)
{
    struct http_server *server = g_new(struct http_server, 1);

    *server = (struct http_server){
        .base = base,
        .resume = evtimer_new(base, on_resume, server),
        .pool =
            pool_new(base, options->idle_ms, (struct arrivals){ goes_ahead, on_request, server }),
        .tls_cert = g_strdup(options->tls_cert),
        .tls_key = g_strdup(options->tls_key),
        .handle = options->handle,
        .streams_body = options->streams_body,
        .context = options->context,
    };
    if (start(server, options->listen, error))
        return server;
    http_server_close(server);
    return NULL;
}

bool http_listen_valid(const char *listen, bool *loopback)
{
    struct address address;

    if (!parse_listen(listen, &address))
        return false;
    *loopback = address_is_loopback(&address);
    return true;
}

const char *http_server_url(const struct http_server *server)
{
    return server->url;
}

bool http_server_reload(struct http_server *server, char **error)
{
    if (!server->tls_cert)
        return true;
    SSL_CTX *fresh = tls_load(server->tls_cert, server->tls_key, error);
    if (!fresh)
        return false;
    /* Open connections hold references of their own. */
    SSL_CTX_free(server->tls);
    server->tls = fresh;
    return true;
}

int64_t http_server_certificate_expiry(const struct http_server *server)
{
    return server->tls ? tls_expiry(server->tls) : 0;
}

int64_t http_server_connections(const struct http_server *server)
{
    return pool_size(server->pool);
}

bool http_server_is_sending(const struct http_server *server)
{
    return pool_is_sending(server->pool);
}

void http_server_stop_listening(struct http_server *server)
{
    evtimer_del(server->resume);
    g_clear_pointer(&server->listener, evconnlistener_free);
}

void http_server_close(struct http_server *server)
{
    http_server_stop_listening(server);
    pool_free(server->pool);
    event_free(server->resume);
    SSL_CTX_free(server->tls);
    g_free(server->url);
    g_free(server->tls_cert);
    g_free(server->tls_key);
    g_free(server);
}
