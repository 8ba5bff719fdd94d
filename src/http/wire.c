#include "http/wire.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/bufferevent_struct.h>
#include <event2/event.h>
#include <glib.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>

#include "http/limits.h"

struct error_page {
    int status;
    const char *phrase, *code, *message;
    size_t limit; /* ends the message, unless it is 0 */
};

/* The first also stands for any status that is not listed. */
static const struct error_page refusals[] = {
    { 400, "Bad Request", "bad_request",
      "the request is not valid HTTP, or its URL and headers are over the limit in bytes",
      HTTP_MAX_HEADER_BYTES },
    { 408, "Request Timeout", "request_timeout",
      "the request arrived too slowly; send it whole within the limit in milliseconds",
      HTTP_TRANSFER_DEADLINE_MS },
    { 413, "Content Too Large", "too_large",
      "the body is badly chunked, or too large for the limit in bytes", HTTP_MAX_BODY_BYTES },
    { 417, "Expectation Failed", "bad_request", "the Expect header can only be 100-continue" },
    { 501, "Not Implemented", "unknown_method",
      "the method must be GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS" },
    { 503, "Service Unavailable", "overloaded",
      "too many large requests and replies are under way; try again shortly" },
};

struct bufferevent *wire_new(struct event_base *base, SSL_CTX *tls, SSL **session)
{
    struct bufferevent *wire = NULL;

    *session = tls ? SSL_new(tls) : NULL;
    if (*session)
        wire = bufferevent_openssl_socket_new(base, -1, *session, BUFFEREVENT_SSL_ACCEPTING,
                                              BEV_OPT_CLOSE_ON_FREE);
    else if (!tls)
        wire = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!wire)
        g_error("out of memory for a new connection");
    return wire;
}

struct evhttp_connection *wire_owner(struct bufferevent *wire)
{
    void *owner = NULL;

    bufferevent_getcb(wire, NULL, NULL, NULL, &owner);
    return owner;
}

/* evhttp keeps the event callback, and so still closes the connection when the client does. */
static void divert(struct bufferevent *wire, bufferevent_data_cb read, bufferevent_data_cb written)
{
    bufferevent_event_cb event = NULL;
    void *owner = NULL;

    bufferevent_getcb(wire, NULL, NULL, &event, &owner);
    bufferevent_setcb(wire, read, written, event, owner);
}

void wire_mute(struct bufferevent *wire)
{
    divert(wire, NULL, NULL);
}

int wire_error_page(struct bufferevent *wire)
{
    struct evbuffer *output = bufferevent_get_output(wire);
    const size_t status_at = strlen("HTTP/1.1 ");
    const char *line = (char *)evbuffer_pullup(output, sizeof "HTTP/1.1 400");

    if (!line || memcmp(line, "HTTP/", strlen("HTTP/")) != 0 || line[status_at + 3] != ' ')
        return 0;
    int status = (int)g_ascii_strtoll(line + status_at, NULL, 10);
    return status >= HTTP_BADREQUEST ? status : 0;
}

static void discard_input(struct bufferevent *wire, G_GNUC_UNUSED void *owner)
{
    struct evbuffer *input = bufferevent_get_input(wire);

    evbuffer_drain(input, evbuffer_get_length(input));
}

static void end_output(struct bufferevent *wire, G_GNUC_UNUSED void *owner)
{
    shutdown(bufferevent_getfd(wire), SHUT_WR);
}

static void end_tls_output(struct bufferevent *wire, void *owner)
{
    wire_say_goodbye(bufferevent_openssl_get_ssl(wire));
    end_output(wire, owner);
}

/* A plain socket's bufferevent lets nobody else take from its output, and locks it again itself
 * after its next write. */
static struct evbuffer *unlock_output(struct bufferevent *wire)
{
    struct evbuffer *output = bufferevent_get_output(wire);

    evbuffer_unfreeze(output, 1);
    return output;
}

static const struct error_page *find_refusal(int status)
{
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        if (refusals[i].status == status)
            return &refusals[i];
    return &refusals[0];
}

void wire_refuse(struct bufferevent *wire, const SSL *session, int status)
{
    const struct error_page *refusal = find_refusal(status);
    struct evbuffer *output = unlock_output(wire);
    g_autoptr(GString) body = g_string_new(NULL);

    g_string_printf(body, "{\"error\":\"%s", refusal->message);
    if (refusal->limit)
        g_string_append_printf(body, ", %zu", refusal->limit);
    g_string_append_printf(body, "\",\"code\":\"%s\"}\n", refusal->code);

    evbuffer_drain(output, evbuffer_get_length(output));
    evbuffer_add_printf(output,
                        "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n%sConnection: close\r\n\r\n%s",
                        refusal->status, refusal->phrase, body->len,
                        refusal->status == HTTP_SERVUNAVAIL ? "Retry-After: 1\r\n" : "", body->str);
    discard_input(wire, NULL);
    divert(wire, discard_input, session ? end_tls_output : end_output);
    bufferevent_enable(wire, EV_READ | EV_WRITE);
}

void wire_break(struct bufferevent *wire)
{
    bufferevent_trigger_event(wire, BEV_EVENT_READING | BEV_EVENT_ERROR, 0);
}

/* evhttp queues a reply's head and body apart, and would wait to hear that the socket has room.
 * Over TLS each piece is a record and a packet of its own. */
void wire_send_soon(struct bufferevent *wire, const SSL *session)
{
    struct evbuffer *output = bufferevent_get_output(wire);

    if (session && evbuffer_get_length(output) <= SSL3_RT_MAX_PLAIN_LENGTH)
        evbuffer_pullup(output, -1);
    event_base_active_by_fd(bufferevent_get_base(wire), bufferevent_getfd(wire), EV_WRITE);
}

/* bufferevent_priority_set refuses a TLS connection. */
void wire_set_priority(struct bufferevent *wire, int priority)
{
    event_priority_set(&wire->ev_read, priority);
    event_priority_set(&wire->ev_write, priority);
}

void wire_flush(struct bufferevent *wire, SSL *session)
{
    struct evbuffer *output = unlock_output(wire);
    size_t size = evbuffer_get_length(output);

    if (size > 0 && session)
        SSL_write(session, evbuffer_pullup(output, -1), (int)size);
    else if (size > 0)
        evbuffer_write(output, bufferevent_getfd(wire));
}

void wire_say_goodbye(SSL *session)
{
    if (!session)
        return;
    if (SSL_is_init_finished(session) && !(SSL_get_shutdown(session) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(session);
    /* The queue is the thread's: what stayed there would be blamed on the next connection. */
    ERR_clear_error();
}
