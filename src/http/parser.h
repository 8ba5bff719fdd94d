/* Turns a connection's bytes into requests. llhttp does the parsing; this keeps what it finds, and
 * holds it to our limits. */
#pragma once

#include <glib.h>
#include <llhttp.h>
#include <stdbool.h>

struct message {
    GString *head;  /* the target, then each header's name and value, all ended by NUL */
    GString *body;  /* NULL while it is empty */
    int64_t length; /* of the body; -1 if it is chunked */
    uint8_t method;
    bool is_http_1_0, keeps_alive, awaits_continue;
};

/* NULL if absent, or once the message has been cleared. */
const char *message_header(const struct message *message, const char *name);
size_t message_bytes(const struct message *message);
void message_clear(struct message *message);

struct parser {
    llhttp_t state;
    struct message message; /* whose head and body the caller may take away */
    size_t framing_bytes;   /* since the last byte of a body */
    bool has_head;
    int refusal; /* the status that PARSED_BADLY calls for */

    /* If set, the body goes here and not into the message. */
    void (*sink)(void *owner, const char *bytes, size_t size);
    void *owner;
};

enum parsed { PARSED_ALL, PARSED_HEAD, PARSED_REQUEST, PARSED_BADLY };

/* Makes it ready for a request. It must be all zero, or have been made ready before. */
void parser_reset(struct parser *parser);

/* Takes bytes until there is something to tell, and moves *bytes and *size past them. After
 * PARSED_HEAD call it again, even with no bytes. */
enum parsed parser_feed(struct parser *parser, const char **bytes, size_t *size);
