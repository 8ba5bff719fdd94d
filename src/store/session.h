/* The store for a tool that asks one thing at a time and waits for each answer. Where a function
 * here fails, it gives NULL and a reason in *error, for the caller to g_free. */
#pragma once

#include "store/store.h"

struct session;

/* With `upgrade`, first brings the schema up to date, as a controller would. */
struct session *session_open(const char *conninfo, bool upgrade, char **error);

/* Takes the reference to item. Gives the answer's document, or an empty object if it has none. */
json_t *session_ask(struct session *session, enum operation_id operation, json_t *item,
                    char **error);

/* Why the last item was not applied. */
enum refusal session_refusal(const struct session *session);

/* Brings the schema up to date or, in a rehearsal, does that and rolls it back. Gives the versions
 * that it went from and to. */
json_t *session_upgrade(struct session *session, bool rehearse, char **error);

void session_close(struct session *session);
