/* PATCH /v1/timing. The reply waits for a read of the fleet, so that by then this controller has
 * taken up the change itself. */
#include "base/log.h"
#include "controller/background/fleet_timers.h"
#include "controller/handlers/handlers.h"

static void show_timers(struct request *request)
{
    store_submit(request->services->store, OP_READ_TIMERS, json_object(), request_answer, request);
}

static void on_set(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    if (answer->refusal == REFUSAL_BAD_TIMERS) {
        json_auto_t *wanted = json_loads(answer->document, 0, NULL);
        g_autofree char *conflict = timing_from_json(&(struct timing){ 0 }, wanted);
        request_refuse_with(request, answer->refusal, conflict);
    } else if (answer->refusal) {
        request_answer(request, answer);
    } else {
        log_info("operator action", "method", request->route->method, "route", request->route->path,
                 "timers", answer->document, "reason", field_text(request->fields, "reason"),
                 "actor", field_text(request->fields, "actor"));
        request_after_read(request, show_timers);
    }
}

/* The first change takes the timers away from the flags for good, which an empty one should not. */
void handle_set_timers(struct request *request)
{
    static const char *const names[] = { "renew_interval_ms", "lease_ttl_ms", "stale_after_ms",
                                         "reclaim_grace_ms", NULL };
    json_auto_t *given = fields_picked(request->fields, names);
    if (json_object_size(given))
        request_submit(request, OP_SET_TIMERS, on_set, request);
    else
        request_reject_field(request, "give at least one of renew_interval_ms, lease_ttl_ms, "
                                      "stale_after_ms and reclaim_grace_ms");
}
