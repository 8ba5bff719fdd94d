/* The database, as the rest of the controller sees it: submit an item to an operation, and get an
 * answer later. An item is a JSON object, whose fields the operation's statements read by name.
 *
 * Each operation belongs to a lane, which is a queue with a connection of its own. While a lane's
 * transaction commits, items gather behind it, and the next transaction takes them as one batch. So
 * a lone request waits for nothing, and a busy controller pays for one commit in up to 256. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "core/timing.h"
#include "store/answer.h"
#include "store/errors.h"
#include "store/operations.h"

/* Something that a statement reports of its transaction as a whole, and not of one item. */
enum notice {
    NOTICE_CHANGED,     /* its text is a topic that requests may be waiting on */
    NOTICE_ANNOUNCED,   /* its text is the id of the transaction whose topics those were */
    NOTICE_FLAP,        /* a host has come back from a short absence */
    NOTICE_ABANDONED,   /* another controller's abandoned transaction has been ended */
    NOTICE_TIMERS,      /* its text is the fleet's timers, as JSON */
    NOTICE_DISAGREEING, /* its text is how many controllers have other flags */
    NOTICE_COUNT,
};

/* Either may be NULL. Both are called after a commit, before its items are answered. */
struct store_hooks {
    void (*committed)(void *context, const struct operation *operation);
    void (*noticed)(void *context, enum notice notice, const char *text);
    void *context;
};

struct store;

/* It does not quote the string, which may contain a password. */
#define MALFORMED_CONNINFO                                                             \
    "--database is neither a connection string such as \"host=db dbname=tenure\" nor " \
    "a URI such as postgresql://db/tenure"

/* NULL if conninfo is malformed. Connections are made as they are needed. Until
 * store_schema_is_ready, only operations that need no schema run, and items for the others wait. */
struct store *store_open(struct event_base *base, const char *conninfo, const struct timing *timing,
                         const struct store_hooks *hooks);
void store_schema_is_ready(struct store *store);

/* Call this when the `timing` that it was opened with has changed. */
void store_retime(struct store *store);

/* Answers the items that are waiting for the schema. */
void store_refuse_waiting(struct store *store, enum refusal refusal);

/* Takes the reference to item, and drops it at once. Calls `done`, which may be NULL, exactly once,
 * from the loop, within about two deadlines. */
void store_submit(struct store *store, enum operation_id operation, json_t *item, answered_fn *done,
                  void *caller);

/* The caller of a report no longer wants it. Its item is refused at once, and if the server is at
 * work on it, that stops. */
void store_abandon_report(struct store *store, const void *caller);

/* Whether the schema is ready, and the last transaction reached the server. */
bool store_is_up(const struct store *store);

/* REFUSAL_NONE if the database takes writes, as the last tick showed. Otherwise why it does not. */
enum refusal store_trouble(const struct store *store);

/* How many transactions have failed with an error of this class. */
uint64_t store_error_count(const struct store *store, enum error_class class);

/* Whether no item awaits its answer. */
bool store_is_idle(const struct store *store);

/* Answers every item that is left, and any that those answers submit. */
void store_close(struct store *store);
