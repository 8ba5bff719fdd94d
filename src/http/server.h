/* An HTTP server on libevent that stays up and bounded whatever its clients do. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

#include "http/call.h"

struct http_server;

struct http_options {
    const char *listen;             /* HOST:PORT or [V6]:PORT; port 0 takes any free one */
    const char *tls_cert, *tls_key; /* both or neither */
    int64_t idle_ms;                /* a connection with no request under way closes after this */
    /* Gets each request whose path and query are well formed, and owns the call from then on. */
    void (*handle)(struct call *call, void *context);
    void *context;
    /* Whether such a request is handed over before its body has come, which can then be of any
     * size. May be NULL. See call_is_whole. */
    bool (*streams_body)(const char *method, char *const *path);
};

/* Binds and listens. On failure gives NULL and a reason in *error, for the caller to g_free. */
struct http_server *http_server_open(struct event_base *base, const struct http_options *options,
                                     char **error);

/* Whether listen is well formed; if so, *loopback says whether only this machine can reach it. */
bool http_listen_valid(const char *listen, bool *loopback);

/* "http://127.0.0.1:7420", with the port that was bound. */
const char *http_server_url(const struct http_server *server);

/* Reads the certificate and key again, for new connections. On failure the old ones stay. */
bool http_server_reload(struct http_server *server, char **error);

/* When the certificate expires, in seconds since the epoch; 0 without TLS. */
int64_t http_server_certificate_expiry(const struct http_server *server);

int64_t http_server_connections(const struct http_server *server);

/* Whether some request's body is still coming in, or some finished reply still going out. */
bool http_server_is_sending(const struct http_server *server);

/* New connections are refused from now on, so their clients know that nothing was sent. */
void http_server_stop_listening(struct http_server *server);

/* Every call must have been finished. Replies already made leave, as far as the kernel has room
 * for them; the loop is not run. */
void http_server_close(struct http_server *server);
