/* The odds of each TTL, from the silences that this fleet has really had. */
#include <math.h>

#include "controller/status/status.h"
#include "core/summary.h"

/* Less than this says nothing of a day's rhythm, or of silences that are rare. */
enum { ENOUGH_SECONDS = 86400, ENOUGH_RENEWALS = 100000, SECONDS_A_DAY = 86400 };

static json_t *rounded(double number)
{
    return amount_from_milli(llround(number * 1000));
}

static void add_odds(json_t *row, const struct timing *timing, double hosts, double observed_s)
{
    int64_t ttl_ms = field_integer(row, "ttl_ms");
    double wrong_fences = field_number(row, "wrong_fences");

    /* Each host writes a heartbeat and a renewal in each interval. */
    double writes_per_second = 2 * hosts * 1000 / (double)timing->renew_interval_ms;
    json_object_update_new(
        row, json_pack("{s:b, s:o, s:o, s:o, s:o}", "current", ttl_ms == timing->lease_ttl_ms,
                       "wrong_fences_per_day",
                       rounded(observed_s > 0 ? wrong_fences * SECONDS_A_DAY / observed_s : 0),
                       "detection_seconds", amount_from_milli(ttl_ms + timing->tick_ms),
                       "writes_per_second", rounded(writes_per_second),
                       "writes_per_second_at_same_ratio",
                       rounded(writes_per_second * (double)timing->lease_ttl_ms / (double)ttl_ms)));
}

static void on_silences(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    const struct timing *timing = &request->services->config->timing;
    if (answer->refusal) {
        request_refuse(request, answer->refusal);
        return;
    }

    json_t *advice = json_loads(answer->document, 0, NULL), *rows = json_object_get(advice, "ttls");
    double hosts = (double)(request->summary->hosts - request->summary->fenced);
    double observed_s = field_number(advice, "observed_ms") / 1000;
    double renewals = hosts * observed_s * 1000 / (double)timing->renew_interval_ms;
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_odds(json_array_get(rows, i), timing, hosts, observed_s);
    json_object_update_new(
        advice, json_pack("{s:I, s:I, s:b}", "hosts", (json_int_t)hosts, "renew_interval_ms",
                          (json_int_t)timing->renew_interval_ms, "enough_data",
                          observed_s >= ENOUGH_SECONDS && renewals >= ENOUGH_RENEWALS));
    call_reply_json(request->call, 200, advice);
}

static void read_silences(struct request *request)
{
    request_submit(request, OP_READ_SILENCES, on_silences, request);
}

static void summarise(struct request *request)
{
    request_summarise(request, read_silences);
}

void handle_advice(struct request *request)
{
    static const int intervals[] = { 3, 4, 6, 9, 12, 18, 30, 60 };
    const struct timing *timing = &request->services->config->timing;
    json_t *ttls_ms = json_pack("[I]", (json_int_t)timing->lease_ttl_ms);
    for (size_t i = 0; i < G_N_ELEMENTS(intervals); i++)
        if (intervals[i] * timing->renew_interval_ms != timing->lease_ttl_ms)
            json_array_append_new(ttls_ms, json_integer(intervals[i] * timing->renew_interval_ms));
    json_object_set_new(request->fields, "ttls_ms", ttls_ms);
    request_after_read(request, summarise);
}
