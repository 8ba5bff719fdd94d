/* An operation, made ready to run: its row in operations.c names statements, and this has found
 * their text, and worked out its deadline and the settings for begin.sql. Made when the store
 * opens, and retimed when the timers change. */
#pragma once

#include "core/timing.h"
#include "store/db_connection.h"
#include "store/operations.h"

enum { SETTINGS_SIZE = 512 };

struct operation_plan {
    const struct built_in_file *statements[STATEMENTS_MAX]; /* NULL-terminated */
    const struct built_in_file *waits[4]; /* in LANE_WAITS, these go before its lock statement */
    size_t lock_index;
    char settings[SETTINGS_SIZE], bulk_settings[SETTINGS_SIZE]; /* the second for LANE_BULK_READS */
    int64_t deadline_ms;
};

/* Finds the statements. The plan is ready once it has been timed too. */
void operation_plan_init(struct operation_plan *plan, const struct operation *operation);

/* Rewrites the settings in place, since a transaction that is not yet sent points to them. */
void operation_plan_retime(struct operation_plan *plan, const struct operation *operation,
                           const struct timing *timing);
