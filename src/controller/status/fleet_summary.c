/* The fleet in one reply: hosts from the snapshot, and sandboxes from the database. */
#include "controller/placement/no_host.h"
#include "controller/status/documents.h"
#include "controller/status/status.h"
#include "core/summary.h"

static json_t *timing_document(const struct timing *timing)
{
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}", "renew_interval_ms",
                     (json_int_t)timing->renew_interval_ms, "lease_ttl_ms",
                     (json_int_t)timing->lease_ttl_ms, "stale_after_ms",
                     (json_int_t)timing->stale_after_ms, "reclaim_grace_ms",
                     (json_int_t)timing->reclaim_grace_ms, "tick_ms", (json_int_t)timing->tick_ms,
                     "detection_window_ms", (json_int_t)timing->detection_window_ms);
}

static void on_totals(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    const struct services *services = request->services;
    if (answer->refusal) {
        request_refuse(request, answer->refusal);
        return;
    }
    struct summary summary = *request->summary;
    json_t *body = json_pack(
        "{s:s, s:{s:I, s:I, s:I, s:I, s:I}, s:o, s:o}", "version", TENURE_VERSION, "hosts", "total",
        (json_int_t)summary.hosts, "eligible", (json_int_t)summary.verdicts[ELIGIBLE], "stale",
        (json_int_t)summary.stale, "fenced", (json_int_t)summary.fenced, "draining",
        (json_int_t)summary.draining, "excluded", excluded_document(summary.verdicts), "timing",
        timing_document(&services->config->timing));
    json_object_update_new(body, json_loads(answer->document, 0, NULL));
    add_brake_count(json_object_get(body, "brake"), services->fleet, &services->config->timing);
    call_reply_json(request->call, 200, body);
}

static void read_totals(struct request *request)
{
    request_submit(request, OP_READ_TOTALS, on_totals, request);
}

static void summarise(struct request *request)
{
    request_summarise(request, read_totals);
}

void handle_fleet(struct request *request)
{
    request_after_read(request, summarise);
}
