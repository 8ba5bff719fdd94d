/* What the server does to a connection's bufferevent behind evhttp's back. All of it relies on
 * evhttp passing its connection as the argument of the bufferevent's callbacks.
 *
 * A `session` is the connection's TLS session, or NULL if it is plain. The caller keeps it because
 * later releases of libevent abort when a plain bufferevent is asked for one. */
#pragma once

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <openssl/ssl.h>

/* For a socket that evhttp has just accepted; tls may be NULL. Never NULL, to which evhttp would
 * answer by serving plaintext. The bufferevent owns *session. */
struct bufferevent *wire_new(struct event_base *base, SSL_CTX *tls, SSL **session);

/* NULL if evhttp has given the connection up. */
struct evhttp_connection *wire_owner(struct bufferevent *wire);

/* Keeps input from evhttp until it next replies. It exits the process if it is told of input
 * while it awaits a reply, so this must come before reading is turned on. */
void wire_mute(struct bufferevent *wire);

/* The status of the error page that evhttp has queued and not begun to send; 0 if there is none. */
int wire_error_page(struct bufferevent *wire);

/* Sends the JSON error for that status in place of any queued output. Input is thrown away from
 * then on: closing with input unread would reset the connection, and lose the reply. */
void wire_refuse(struct bufferevent *wire, const SSL *session, int status);

/* Makes evhttp close the connection now, as if the client had gone. Unlike evhttp_connection_free,
 * that leaves an unanswered request to its handler. */
void wire_break(struct bufferevent *wire);

/* Gives the kernel as much queued output as it will take without waiting. */
void wire_flush(struct bufferevent *wire, SSL *session);

/* Tells a TLS client that nothing more will come. */
void wire_say_goodbye(SSL *session);

/* Writes a reply that evhttp has just queued, in this pass of the loop. */
void wire_send_soon(struct bufferevent *wire, const SSL *session);

/* An event that is due to run keeps the priority that it had. */
void wire_set_priority(struct bufferevent *wire, int priority);
