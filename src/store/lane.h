/* One bounded queue of items and the connection that serves it. Private to src/store. */
#pragma once

#include <glib.h>

#include "store/connection.h"
#include "store/store.h"

struct item {
    enum operation_id operation;
    struct item_text text;
    answered_fn *done;
    void *caller;
    int64_t expires_at_ms; /* if it has not been sent by then */
    int skips;             /* times that its rows were locked */
    bool has_waited;       /* on them, in vain */
    bool alone;            /* its batch failed on bad data, so it goes in one of its own */
    GList link;
};

struct lane {
    struct store *store;
    enum lane_id id;
    struct connection *connection;
    GQueue queue;
    struct event *pump;

    /* The batch that is under way, if there is one. */
    GQueue batch;
    GHashTable *batch_by_key;
    struct transaction transaction;
    bool busy;
    int64_t started_at_ms;
};

/* What store_open works out for each operation. */
struct recipe {
    const struct built_in_file *statements[STATEMENTS_MAX]; /* NULL-terminated */
    const struct built_in_file *waits[4]; /* what goes before its lock statement */
    size_t lock_index;
    char *settings; /* for begin.sql */
    int64_t deadline_ms;
};

struct store {
    struct store_hooks hooks;
    struct servers *servers;
    struct recipe recipes[OPERATION_COUNT];
    struct lane lanes[LANE_COUNT];
    GQueue parked;  /* items that try their locks again shortly */
    GQueue refused; /* items that found their queue full */
    struct event *sweep, *migrate, *watch;
    size_t items;
    int64_t committed_at_ms, migration_began_ms, complained_at_ms;
    uint64_t error_counts[ERROR_CLASS_COUNT];
    bool watching; /* for abandoned transactions */
    bool migrated, up, closing;
    char *last_error;
};

void lane_init(struct lane *lane, struct store *store, enum lane_id id, struct event_base *base,
               int64_t dial_timeout_ms);
void lane_push(struct lane *lane, struct item *item);

/* Answers the queued items that expire by this time. */
void lane_expire(struct lane *lane, int64_t now_ms, const char *refusal);

/* Answers the batch that is under way, and hangs up for good. */
void lane_stop(struct lane *lane);
void lane_free(struct lane *lane);

/* From store.c. */
void item_answer(struct store *store, struct item *item, const struct answer *answer);
void item_fail(struct store *store, struct item *item, const char *refusal);
void item_route(struct store *store, struct item *item, enum operation_id operation);
void item_retry_locked(struct store *store, struct item *item, bool has_waited);
void store_note_commit(struct store *store);
void store_note_failure(struct store *store, const struct operation *operation,
                        const struct transaction *transaction, enum error_class class);
