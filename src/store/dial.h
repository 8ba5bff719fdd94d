/* Finds the server that takes writes. libpq's own fail-over has no timeout when it does not block,
 * so this tries one address at a time, each against a timer. */
#pragma once

#include <event2/event.h>
#include <libpq-fe.h>
#include <stdint.h>

/* The hosts of a connection string, and which of them to try first. */
struct servers;

/* NULL if conninfo is neither a connection string nor a URI. */
struct servers *servers_new(const char *conninfo);
void servers_free(struct servers *servers);

/* Has later dials start with the next server, after the present one has let a connection down. */
void servers_rotate(struct servers *servers);

struct dial;

enum { SQLSTATE_SIZE = 6 };

/* Gets the connection, or NULL and the last error, with its SQLSTATE if a server refused us and ""
 * if not. The dial is gone by then. */
typedef void dialed_fn(void *caller, PGconn *connection, const char *error, const char *sqlstate);

/* Tries each server once, starting after delay_ms. */
struct dial *dial_start(struct event_base *base, struct servers *servers, int64_t delay_ms,
                        int64_t attempt_timeout_ms, dialed_fn *done, void *caller);
void dial_cancel(struct dial *dial);
