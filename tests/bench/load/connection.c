#include "connection.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

enum { REPLY_MAX_BYTES = 16 << 20, WOULD_BLOCK = -2 };

struct connection {
    const struct target *target;
    int socket; /* -1 while closed */
    SSL *tls;
    struct event *readable, *writable, *deadline;
    GString *output, *input;
    size_t sent_bytes;
    const char *failure; /* what the deadline reports when it fires */
    replied_fn *replied; /* NULL while idle */
    void *caller;
};

void connection_hang_up(struct connection *connection)
{
    if (connection->socket < 0)
        return;
    g_clear_pointer(&connection->readable, event_free);
    g_clear_pointer(&connection->writable, event_free);
    g_clear_pointer(&connection->tls, SSL_free);
    close(connection->socket);
    connection->socket = -1;
}

static void finish(struct connection *connection, const struct reply *reply)
{
    replied_fn *replied = connection->replied;
    connection->replied = NULL;
    evtimer_del(connection->deadline);
    if (replied)
        replied(connection->caller, reply);
    g_string_truncate(connection->input, 0);
}

/* Goes through the deadline, so that no callback runs inside connection_send. */
static void fail(struct connection *connection, const char *failure)
{
    connection_hang_up(connection);
    connection->failure = failure;
    if (connection->replied)
        event_active(connection->deadline, EV_TIMEOUT, 0);
}

static void on_deadline(evutil_socket_t socket G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    struct connection *connection = self;
    connection_hang_up(connection);
    finish(connection, &(struct reply){ 0, connection->failure, strlen(connection->failure) });
}

/* Gives the bytes moved, or else WOULD_BLOCK or -1, having waited for the socket or failed. */
static ssize_t settle(struct connection *connection, ssize_t result, bool writing)
{
    if (result > 0)
        return result;
    int wanted = writing ? SSL_ERROR_WANT_WRITE : SSL_ERROR_WANT_READ;
    if (connection->tls)
        wanted = SSL_get_error(connection->tls, (int)result);
    else if (result == 0 || errno != EAGAIN)
        wanted = SSL_ERROR_SYSCALL;

    if (wanted == SSL_ERROR_WANT_WRITE)
        event_add(connection->writable, NULL);
    if (wanted == SSL_ERROR_WANT_WRITE || wanted == SSL_ERROR_WANT_READ)
        return WOULD_BLOCK;
    const char *failure = result < 0 ? g_strerror(errno) : "closed";
    const char *tls_failure = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    fail(connection, tls_failure ? tls_failure : failure);
    return -1;
}

static bool flush(struct connection *connection)
{
    while (connection->sent_bytes < connection->output->len) {
        const char *rest = connection->output->str + connection->sent_bytes;
        size_t bytes = connection->output->len - connection->sent_bytes;
        ssize_t sent = connection->tls ? SSL_write(connection->tls, rest, (int)bytes)
                                       : write(connection->socket, rest, bytes);
        if (settle(connection, sent, true) < 0)
            return false;
        connection->sent_bytes += (size_t)sent;
    }
    return true;
}

/* Whether input holds a whole reply. A chunked body keeps its framing, since only the replies that
 * are merely counted come that way. */
static bool parse_reply(GString *input, struct reply *reply, bool *closing)
{
    static const char length_header[] = "\r\nContent-Length:", last_chunk[] = "\r\n0\r\n\r\n";
    const char *head = input->str, *blank = strstr(head, "\r\n\r\n");
    if (!blank)
        return false;
    const char *length = g_strstr_len(head, blank - head, length_header);
    reply->status = (int)strtol(head + strcspn(head, " "), NULL, 10);
    reply->body = blank + 4;
    reply->body_bytes = input->len - (size_t)(reply->body - head);
    *closing = g_strstr_len(head, blank - head, "\r\nConnection: close") != NULL;
    if (length)
        return reply->body_bytes >= strtoul(length + strlen(length_header), NULL, 10);
    if (g_strstr_len(head, blank - head, "\r\nTransfer-Encoding: chunked"))
        return strcmp(head + input->len - strlen(last_chunk), last_chunk) == 0;
    return true;
}

static void on_ready(evutil_socket_t socket, short what G_GNUC_UNUSED, void *self)
{
    struct connection *connection = self;
    struct reply reply;
    bool closing = false;
    if (!flush(connection))
        return;
    do {
        char buffer[16384];
        ssize_t bytes = connection->tls ? SSL_read(connection->tls, buffer, sizeof buffer)
                                        : read(socket, buffer, sizeof buffer);
        if (settle(connection, bytes, false) < 0)
            return;
        g_string_append_len(connection->input, buffer, bytes);
        if (connection->input->len > REPLY_MAX_BYTES) {
            fail(connection, "reply too large");
            return;
        }
    } while (!parse_reply(connection->input, &reply, &closing));
    if (closing)
        connection_hang_up(connection);
    finish(connection, &reply);
}

static bool dial(struct connection *connection)
{
    const struct target *target = connection->target;
    struct sockaddr_in address = { AF_INET, htons(target->port), { htonl(INADDR_LOOPBACK) } };
    int fd = connection->socket = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
        (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno != EINPROGRESS)) {
        fail(connection, g_strerror(errno));
        return false;
    }
    if (target->tls) {
        connection->tls = SSL_new(target->tls);
        SSL_set_fd(connection->tls, fd);
        SSL_set_connect_state(connection->tls);
    }
    connection->readable = event_new(target->base, fd, EV_READ | EV_PERSIST, on_ready, connection);
    connection->writable = event_new(target->base, fd, EV_WRITE, on_ready, connection);
    event_add(connection->readable, NULL);
    return true;
}

struct connection *connection_new(const struct target *target)
{
    struct connection *connection = g_new0(struct connection, 1);
    connection->target = target;
    connection->socket = -1;
    connection->deadline = evtimer_new(target->base, on_deadline, connection);
    connection->output = g_string_new("");
    connection->input = g_string_new("");
    return connection;
}

static void write_head(GString *head, const struct target *target, const struct request *request)
{
    const char *media_type = request->media_type ? request->media_type : "application/json";
    const char *token = request->token ? request->token : target->token;
    g_string_printf(head, "%s %s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n%s%s%s", request->method,
                    request->path, target->port, token ? "Authorization: Bearer " : "",
                    token ? token : "", token ? "\r\n" : "");
    if (target->as_agent)
        g_string_append(head, "User-Agent: libtenure/" TENURE_VERSION "\r\n");
    if (target->as_agent && !request->body_bytes)
        g_string_append(head, "Accept: */*\r\nContent-Type: application/octet-stream\r\n\r\n");
    else
        g_string_append_printf(
            head, "Accept: %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n\r\n",
            target->as_agent ? "*/*" : media_type, media_type, request->body_bytes);
}

void connection_send(struct connection *connection, const struct request *request,
                     replied_fn *replied, void *caller)
{
    write_head(connection->output, connection->target, request);
    g_string_append_len(connection->output, request->body, (gssize)request->body_bytes);
    connection->sent_bytes = 0;
    connection->replied = replied;
    connection->caller = caller;
    connection->failure = "timed out";
    struct timeval timeout = timeval_from_ms(request->timeout_ms);
    evtimer_add(connection->deadline,
                event_base_init_common_timeout(connection->target->base, &timeout));
    if (connection->socket >= 0 || dial(connection))
        flush(connection);
}

void connection_free(struct connection *connection)
{
    if (!connection)
        return;
    connection_hang_up(connection);
    event_free(connection->deadline);
    g_string_free(connection->output, true);
    g_string_free(connection->input, true);
    g_free(connection);
}

const char *reply_member(const struct reply *reply, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = reply->body; (at = strstr(at, name)); at += length) {
        if (at > reply->body && at[-1] == '"' && at[length] == '"' && at[length + 1] == ':')
            return at + length + 2 + strspn(at + length + 2, " ");
    }
    return "";
}
