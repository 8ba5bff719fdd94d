/* The store for a tool that asks one thing at a time and waits for each answer. */
#pragma once

#include "store/store.h"

struct session;

/* With `migrate`, first brings the schema up to date, as a controller would. On failure gives NULL
 * and a reason in *error, for the caller to g_free. */
struct session *session_open(const char *conninfo, bool migrate, char **error);

/* Takes the reference to item. Gives the answer's document, or an empty object if it has none. If
 * the item was not applied, gives NULL and in *error the statement's word or the database's error.
 */
json_t *session_ask(struct session *session, enum operation_id operation, json_t *item,
                    char **error);

/* Upgrades the schema and rolls that back. Gives the versions that it went from and to, or NULL and
 * *error. */
json_t *session_rehearse_upgrade(struct session *session, char **error);

void session_close(struct session *session);
