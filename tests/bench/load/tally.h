/* What became of one kind of request: how long the good ones took, and why the others failed. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "connection.h"

/* Each bucket is 1% wider than the last, from a microsecond to twenty minutes. */
enum { TALLY_BUCKETS = 2100 };

/* All zeroes is an empty one. */
struct tally {
    int64_t count, max_us;
    int64_t buckets[TALLY_BUCKETS];
    json_t *errors;
};

void tally_success(struct tally *tally, int64_t latency_us);

/* Counts it under its status and error code, or under the reason why no reply came. */
void tally_error(struct tally *tally, const struct reply *reply);

/* Adds the successes of `part` to `whole`. */
void tally_add(struct tally *whole, const struct tally *part);

/* Gives {count, p50_ms, p99_ms, max_ms}. A percentile is never under the true one, and at most 1%
 * over it. */
json_t *tally_latency(const struct tally *tally);

/* Gives the same with errors: {reason: count}, and empties the tally. */
json_t *tally_take(struct tally *tally);

/* Writes one line to standard output at once, and releases the report. */
void print_report(json_t *report);
