/* The dialling end of a connection that switches from HTTP to another protocol: an agent's stream,
 * or the command line's WebSocket. libcurl connects, through any proxy and with the certificate
 * verified, and llhttp reads the answer. After that it is bare bytes, and never blocks. */
#pragma once

#include <curl/curl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct tunnel_request {
    const char *url;             /* of a controller, with no final slash */
    const char *path;            /* already percent-encoded */
    const char *ca_file, *token; /* either may be NULL */
    const char *protocol;
    const char *headers; /* more of them, each ending in CRLF; or NULL */
    int64_t connect_ms, answer_ms;
    int stop_fd; /* gives up once this is readable; -1 for none */
};

struct tunnel {
    int fd;               /* for poll alone */
    int status;           /* of the answer; 0 if none came */
    char *error;          /* the cause, if no answer came */
    GString *head, *body; /* of the answer; the first is lines of "name: value" */

    CURLM *multi;
    CURL *easy;
    GString *early; /* what came behind the answer */
};

/* True if the answer was 101. Close it either way. */
bool tunnel_open(struct tunnel *tunnel, const struct tunnel_request *request);
void tunnel_close(struct tunnel *tunnel);

/* Whether nobody on the way could read or answer what is sent there: https, or this machine. */
bool tunnel_is_private(const char *url);

enum { TUNNEL_WAIT = -1, TUNNEL_CLOSED = -2 };

/* A count of bytes, or one of those. Poll for input only after TUNNEL_WAIT, since some may be held
 * here. After a write that has to wait, offer the same bytes again. */
ssize_t tunnel_read(struct tunnel *tunnel, void *bytes, size_t size);
ssize_t tunnel_write(struct tunnel *tunnel, const void *bytes, size_t size);
