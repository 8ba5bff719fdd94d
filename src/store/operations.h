/* Everything that the controller asks of the database. An operation is a list of statements from
 * sql/statements, run as one transaction on a batch of items. It is a constant here, and a row in
 * operations.c.
 *
 * Each statement gets the batch as parameters (batch.h), and answers with rows of (key, refusal,
 * document). An item's answer is the first row with its key, so an earlier statement overrules a
 * later one. A row with no key is a notice (store.h). */
#pragma once

#include <stdbool.h>

#include "store/refusal.h"

enum operation_id {
    OP_NONE,
    OP_UPGRADE,
    OP_CHECK_DATABASE,
    OP_END_ABANDONED,

    OP_RENEW,
    OP_ACQUIRE,
    OP_RELEASE,
    OP_HEARTBEAT,
    OP_FIRST_HEARTBEAT,
    OP_READ_WORK,
    OP_WRITE_STATUS,
    OP_GIVE_BACK,
    OP_TAKE_INVENTORY,
    OP_DESCRIBE_ORPHAN,

    OP_PLACE,
    OP_FIND_REPEAT,
    OP_ABANDON,
    OP_STOP,
    OP_FREE_FILES,
    OP_CONFIRM_STOPPED,
    OP_READ_SANDBOX,
    OP_LIST_SANDBOXES,
    OP_LIST_ENDPOINTS,
    OP_READ_LIFECYCLE,
    OP_SET_LIFECYCLE,
    OP_PUT_TEMPLATE,
    OP_DELETE_TEMPLATE,
    OP_LIST_TEMPLATES,

    OP_ENQUEUE,
    OP_DEQUEUE,
    OP_EXPIRE_QUEUED,
    OP_KEEP_ROOM,
    OP_PUT_PROJECT,
    OP_DELETE_PROJECT,
    OP_READ_PROJECT,
    OP_LIST_PROJECTS,
    OP_READ_USAGE,

    OP_ADD_COMMAND,
    OP_ADD_UPLOAD,
    OP_CLAIM_COMMAND,
    OP_READ_PAYLOAD,
    OP_ADD_OUTPUT,
    OP_READ_OUTPUT,
    OP_DROP_COMMAND,
    OP_CHECK_COPY,

    OP_READ_HOST,
    OP_READ_REASONS,
    OP_LIST_HOSTS,
    OP_DRAIN,
    OP_UNDRAIN,
    OP_FENCE,
    OP_UNFENCE,
    OP_FORGET,
    OP_LEAVE,
    OP_READ_COPIES,
    OP_SET_FENCE_TARGET,
    OP_LIST_ORPHANS,
    OP_LIST_REFUSED_HOSTS,
    OP_NOTE_REFUSED_HOSTS,
    OP_ADOPT_ORPHAN,
    OP_STOP_ORPHAN,
    OP_READ_BRAKE,
    OP_SET_BRAKE,
    OP_READ_TIMERS,
    OP_SET_TIMERS,
    OP_READ_TOTALS,
    OP_LIST_EVENTS,
    OP_AUDIT,
    OP_REVIEW_RESTORE,
    OP_READ_SILENCES,

    OP_CREATE_TOKEN,
    OP_JOIN_HOST,
    OP_REVOKE_TOKEN,
    OP_REVOKE_ALL_TOKENS,
    OP_LIST_TOKENS,
    OP_FIND_TOKEN,
    OP_READ_TOKEN_STATE,

    OP_SNAPSHOT,
    OP_OFFER_FLAGS,
    OP_STEP_CLOCK,
    OP_FIND_CHANGES,
    OP_REVIEW_HOST,
    OP_FIND_DUE,
    OP_FIND_GONE,
    OP_FORGET_GONE,
    OP_RECLAIM_HOST,
    OP_MOVE,
    OP_SETTLE,
    OP_EVICT,
    OP_FIND_UNCONFIRMED,
    OP_BEGIN_POWER_FENCE,
    OP_END_POWER_FENCE,
    OP_NUMBER_EVENTS,
    OP_PRUNE_EVENTS,
    OP_PRUNE_SANDBOXES,

    OPERATION_COUNT,
};

/* Each lane has a connection of its own, so that slow work of one kind delays no other. */
enum lane_id {
    LANE_LEASES,
    LANE_HEARTBEATS,
    LANE_TOKENS,
    LANE_CLOCK, /* the last that leases depend on */
    LANE_WRITES,
    LANE_WAITS, /* for items whose rows were locked */
    LANE_READS,
    LANE_BULK_WRITES, /* for inventories, and for large items of LANE_WRITES */
    LANE_BULK_READS,  /* for items of LANE_READS whose answers are large */
    LANE_COMMANDS,
    LANE_UPLOADS,
    LANE_SNAPSHOTS,
    LANE_LISTINGS,
    LANE_REPORTS, /* for what can take minutes */
    LANE_CHORES,
    LANE_SCHEMA,
    LANE_COUNT,
};

/* What becomes of an item whose rows someone else has locked. */
enum patience {
    PATIENT,    /* tried again until its deadline */
    WAITS_ONCE, /* its caller has other hosts to try */
    NEVER_WAITS /* its caller comes back on the next tick */
};

struct operation {
    enum lane_id lane;
    /* The field that names an item. A batch has one item for each name. With none, a batch is one
     * item, and any row answers it. */
    const char *key;
    const char *statements; /* file names without ".sql", between spaces */

    enum operation_id otherwise; /* where an item that gets no row goes on to */
    enum patience patience;
    enum refusal no_row; /* its refusal if it goes nowhere; with neither, it has been applied */

    bool before_schema; /* it names no table, so it need not wait for the upgrade */
    bool reads_only;    /* so its outcome is never unknown */
    bool scans;         /* planned for its own arguments, with the planner's full choice */
    bool is_tick;       /* it always writes, so its fate says whether the database takes writes */
    bool changes_hosts; /* something that the scheduler would want to know */
    bool is_routine;    /* every host does it every interval, so it may wait a moment for company */
    bool for_hosts;     /* clients' large items neither fill its queue nor are read before it */
    int deadline_ms;    /* where the lane's own is too short */
};

extern const struct operation operations[OPERATION_COUNT];
