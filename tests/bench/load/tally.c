#include "tally.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const double BUCKET_GROWTH = 1.01;

void tally_success(struct tally *tally, int64_t latency_us)
{
    int bucket = (int)ceil(log((double)MAX(latency_us, 1)) / log(BUCKET_GROWTH));
    tally->buckets[MIN(bucket, TALLY_BUCKETS - 1)]++;
    tally->max_us = MAX(tally->max_us, latency_us);
    tally->count++;
}

void tally_error(struct tally *tally, const struct reply *reply)
{
    char reason[80], code[41] = "";
    sscanf(reply_member(reply, "code"), "\"%40[a-z_]", code);
    if (reply->status)
        snprintf(reason, sizeof reason, "%d %s", reply->status, code);
    else
        g_strlcpy(reason, reply->body, sizeof reason);
    g_strchomp(reason);
    if (!tally->errors)
        tally->errors = json_object();
    json_int_t before = json_integer_value(json_object_get(tally->errors, reason));
    json_object_set_new(tally->errors, reason, json_integer(before + 1));
}

static double percentile_ms(const struct tally *tally, int percent)
{
    int64_t seen = 0;
    int bucket = 0;
    while ((seen += tally->buckets[bucket]) * 100 < tally->count * percent)
        bucket++;
    return fmin(pow(BUCKET_GROWTH, bucket), (double)tally->max_us) / 1000;
}

void tally_add(struct tally *whole, const struct tally *part)
{
    for (int bucket = 0; bucket < TALLY_BUCKETS; bucket++)
        whole->buckets[bucket] += part->buckets[bucket];
    whole->max_us = MAX(whole->max_us, part->max_us);
    whole->count += part->count;
}

json_t *tally_latency(const struct tally *tally)
{
    return json_pack("{sI sf sf sf}", "count", (json_int_t)tally->count, "p50_ms",
                     percentile_ms(tally, 50), "p99_ms", percentile_ms(tally, 99), "max_ms",
                     (double)tally->max_us / 1000);
}

json_t *tally_take(struct tally *tally)
{
    json_t *report = tally_latency(tally);
    json_object_set_new(report, "errors", tally->errors ? tally->errors : json_object());
    memset(tally, 0, sizeof *tally);
    return report;
}

void print_report(json_t *report)
{
    json_dumpf(report, stdout, JSON_REAL_PRECISION(6));
    putchar('\n');
    fflush(stdout);
    json_decref(report);
}
