/* What this controller has counted since it started. metrics.c prints it. */
#pragma once

#include "core/host.h"
#include "store/refusal.h"

enum { ZERO_ROW_REASON_COUNT = 6, RENEW_BUCKET_COUNT = 13 };

extern const enum refusal zero_row_reasons[ZERO_ROW_REASON_COUNT];
extern const double renew_bucket_seconds[RENEW_BUCKET_COUNT];

struct counters {
    int64_t since_us; /* on the wall clock */
    uint64_t heartbeats, renewals, placements, moves, reclaimed_hosts, flaps, overloaded;
    uint64_t over_quota, queue_timeouts;
    uint64_t restarts;
    uint64_t switched_off;
    uint64_t unconfirmed, failing_power_fences; /* in the whole fleet, at the last look */
    uint64_t refusals[EXCLUSION_COUNT + 1]; /* by nearest miss; the last is for an empty fleet */
    uint64_t zero_row_writes[ZERO_ROW_REASON_COUNT];
    uint64_t rereads_placed, rereads_refused;
    uint64_t renew_buckets[RENEW_BUCKET_COUNT]; /* each counts all that are at or under its bound */
    uint64_t renew_count;
    double renew_seconds;
};

void count_zero_row_write(struct counters *counters, enum refusal reason);
void count_renew_latency(struct counters *counters, double seconds);
