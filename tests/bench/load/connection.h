/* One kept-alive HTTP/1.1 connection to a loopback port. The load generator shares its cores with
 * what it measures, so this spends one write and one read on a request, and parses little. */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct target {
    struct event_base *base;
    int port;
    SSL_CTX *tls;      /* NULL for plain HTTP */
    const char *token; /* NULL for none */
    bool as_agent;     /* send the headers that tenure-agent does */
};

struct request {
    const char *method, *path;
    const char *media_type; /* of the body and of the reply; NULL for JSON */
    const char *body;
    size_t body_bytes;
    int64_t timeout_ms;
    const char *token; /* in place of the target's; may be NULL */
};

struct reply {
    int status;       /* 0 when none came */
    const char *body; /* followed by a NUL; with status 0, the reason. Gone after the callback. */
    size_t body_bytes;
};

struct connection;
typedef void replied_fn(void *caller, const struct reply *reply);

struct connection *connection_new(const struct target *target);

/* Connects if need be. Calls replied exactly once, never before returning; only then, or from the
 * callback itself, may the next request be sent. */
void connection_send(struct connection *connection, const struct request *request,
                     replied_fn *replied, void *caller);

/* With no request under way, or from its callback. The next request dials. */
void connection_hang_up(struct connection *connection);

/* Abandons a request under way without calling back. Accepts NULL. */
void connection_free(struct connection *connection);

/* Where the value of the first member of that name starts in a JSON reply; "" without one. */
const char *reply_member(const struct reply *reply, const char *name);
