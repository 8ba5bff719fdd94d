/* One connection to the database. It runs one transaction at a time, in one round trip, never
 * blocks, and dials again whenever it has to. */
#pragma once

#include <stdbool.h>

#include "base/files.h"
#include "store/batch.h"
#include "store/dial.h"

enum { STATEMENTS_MAX = 13 };

enum ending {
    ENDED_COMMITTED,
    ENDED_ROLLED_BACK, /* the server said so: see sqlstate */
    ENDED_UNSENT,      /* no server could be reached */
    ENDED_UNKNOWN,     /* it may have committed, or may yet */
};

struct transaction {
    /* The first statement is begin.sql, whose $1 is `settings`. The others get `batch`. */
    const struct built_in_file *statements[STATEMENTS_MAX];
    size_t count;
    const char *settings;
    struct batch_text batch;
    bool reuse_plans;
    int64_t deadline_ms;     /* for a dial, and then for the server's answer */
    int64_t dial_timeout_ms; /* for each server that a dial tries */

    /* Set by the time that it has ended. */
    enum ending ending;
    bool abandoned; /* by us, so it says nothing of the database */
    PGresult *results[STATEMENTS_MAX];
    char sqlstate[SQLSTATE_SIZE]; /* empty unless a server gave one */
    char *error;
};

/* Frees the batch, the results and the error. */
void transaction_clear(struct transaction *transaction);

struct db_connection;

/* `ended` is called from the loop, never from db_connection_run. An urgent connection's socket is
 * served ahead of the loop's other events. */
struct db_connection *db_connection_new(struct event_base *base, struct servers *servers,
                                        bool urgent, void (*ended)(void *caller), void *caller);

/* The transaction must stay as it is until it has ended. */
void db_connection_run(struct db_connection *connection, struct transaction *transaction);

/* Hangs up on the transaction that is under way, and calls `ended` at once. */
void db_connection_abandon(struct db_connection *connection);

/* Hangs up, unless a transaction is under way. The next one dials afresh. */
void db_connection_hang_up(struct db_connection *connection);

/* A transaction that is under way gets its ending, but no call. */
void db_connection_free(struct db_connection *connection);
