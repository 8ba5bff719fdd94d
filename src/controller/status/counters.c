#include "controller/status/counters.h"

const enum refusal zero_row_reasons[] = { REFUSAL_UNKNOWN_SANDBOX, REFUSAL_NOT_OWNER,
                                          REFUSAL_LEASE_EXPIRED,   REFUSAL_STALE_GENERATION,
                                          REFUSAL_BAD_TRANSITION,  REFUSAL_MISSING_FEATURE };

const double renew_bucket_seconds[] = { 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                        0.25,  0.5,    1,     2.5,  5,     10 };

void count_zero_row_write(struct counters *counters, enum refusal reason)
{
    for (size_t i = 0; i < ZERO_ROW_REASON_COUNT; i++)
        counters->zero_row_writes[i] += reason == zero_row_reasons[i];
}

void count_renew_latency(struct counters *counters, double seconds)
{
    for (size_t i = 0; i < RENEW_BUCKET_COUNT; i++)
        counters->renew_buckets[i] += seconds <= renew_bucket_seconds[i];
    counters->renew_count++;
    counters->renew_seconds += seconds;
}
