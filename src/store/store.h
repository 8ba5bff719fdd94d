/* The database, as the rest of the controller sees it: submit an item to an operation, and get an
 * answer later. Items are gathered into batches while the previous batch commits. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "core/timing.h"
#include "store/errors.h"
#include "store/operations.h"

enum outcome { OUTCOME_APPLIED, OUTCOME_NOT_APPLIED, OUTCOME_UNKNOWN };

/* Its strings last until the callback returns. */
struct answer {
    enum outcome outcome;
    /* NULL if applied. Otherwise a statement's word, or one of the store's own. */
    const char *refusal;
    bool from_store;      /* the refusal is one of the store's own, and says nothing of the item */
    const char *document; /* JSON, or NULL */
    const char *error;    /* the server's or libpq's own words, or NULL */
    const struct transaction *transaction; /* for src/store alone */
};

typedef void answered_fn(void *caller, const struct answer *answer);

bool answer_is(const struct answer *answer, const char *refusal);

/* Any may be NULL. Without `migrated`, the schema is left as it is. */
struct store_hooks {
    void (*migrated)(void *context, const char *error); /* an error is final */
    void (*committed)(void *context, const struct operation *operation);
    void (*tally)(void *context, const char *name);
    void *context;
};

struct store;

/* It does not quote the string, which may hold a password. */
#define MALFORMED_CONNINFO                                                             \
    "--database is neither a connection string such as \"host=db dbname=tenure\" nor " \
    "a URI such as postgresql://db/tenure"

/* Starts connecting and migrating, and keeps trying. NULL if conninfo is malformed. */
struct store *store_open(struct event_base *base, const char *conninfo, const struct timing *timing,
                         const struct store_hooks *hooks);

/* Takes the reference to item, and drops it at once. Calls `done`, which may be NULL, exactly once,
 * from the loop, within about two deadlines. */
void store_submit(struct store *store, enum operation_id operation, json_t *item, answered_fn *done,
                  void *caller);

/* How many transactions have failed with an error of this class. */
uint64_t store_error_count(const struct store *store, enum error_class class);

/* Whether the last transaction reached a server that takes writes. */
bool store_is_up(const struct store *store);

/* The last error from the database, or NULL. */
const char *store_last_error(const struct store *store);

/* Whether no item awaits its answer. */
bool store_is_idle(const struct store *store);

/* Answers every item that is left, and any that those answers submit. */
void store_close(struct store *store);
