/* What the ends of transactions say about the database: whether it is there, whether it takes
 * writes, and how many errors of each class it has given. Times come in as arguments. */
#pragma once

#include <stdint.h>

#include "store/errors.h"

/* Starts as all zero. */
struct health {
    bool up;             /* the last transaction reached the server */
    enum refusal outage; /* why it did not */
    enum refusal tick_failure;
    int64_t committed_at_ms, written_at_ms;
    uint64_t error_counts[ERROR_CLASS_COUNT];

    char *last_error;
    int64_t logged_at_ms;
};

void health_note_commit(struct health *health, int64_t now_ms);

/* Gives whether it is worth a line in the log. An error that recurs at every tick is so only now
 * and then, and one that is simply tried again never is. */
bool health_note_error(struct health *health, const struct error_meaning *meaning,
                       const char *words, int64_t now_ms);

/* Reads go on working while commits hang or fail, so only a tick's write is taken as proof that the
 * database takes writes. `failure` is REFUSAL_NONE if it committed. */
void health_note_tick(struct health *health, enum refusal failure, int64_t now_ms);

/* REFUSAL_NONE if a tick has written since that time, and nothing has failed since. */
enum refusal health_trouble(const struct health *health, int64_t written_since_ms);

void health_clear(struct health *health);
