/* What operators do to hosts and the brake, and the summary of the fleet. */
#include "base/log.h"
#include "controller/explain.h"
#include "controller/housekeeping.h"
#include "controller/routes.h"
#include "core/census.h"

static void log_action(const struct request *request, const struct answer *answer)
{
    json_t *fields = request->fields;
    if (answer->outcome == OUTCOME_APPLIED)
        log_info("operator action", "method", request->route->method, "route", request->route->path,
                 "host", field_text(fields, "agent_id"), "hold", field_text(fields, "hold"), "mode",
                 field_text(fields, "mode"), "name", field_text(fields, "name"), "reason",
                 field_text(fields, "reason"), "actor", field_text(fields, "actor"));
}

static void on_action(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    log_action(request, answer);
    housekeeping_hurry(request->controller->housekeeping);
    request_answer(request, answer);
}

void handle_operator_action(struct request *request)
{
    request_submit(request, request->route->operation, on_action, request);
}

/* A host that names no hold must not collide with an operator who names none. */
void handle_hold(struct request *request)
{
    if (request->principal && request->principal->role == ROLE_HOST) {
        json_object_set_new(request->fields, "by_host", json_true());
        if (g_str_equal(field_text(request->fields, "hold"), "default"))
            json_object_set_new(request->fields, "hold", json_string("host"));
    }
    handle_operator_action(request);
}

void handle_confirm_dead(struct request *request)
{
    json_object_set_new(request->fields, "dead", json_true());
    handle_operator_action(request);
}

static void add_brake_count(json_t *brake, const struct controller *controller)
{
    struct brake_count count = brake_count(controller->fleet, &controller->config.timing);
    json_object_set_new(brake, "counted", json_integer((json_int_t)count.counted));
    json_object_set_new(brake, "silent", json_integer((json_int_t)count.silent));
}

static void on_brake(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    if (answer->refusal) {
        request_refuse(request, answer->refusal);
        return;
    }
    if (request->route->operation == OP_SET_BRAKE)
        log_action(request, answer);
    json_t *brake = json_loads(answer->document, 0, NULL);
    add_brake_count(brake, request->controller);
    call_reply_json(request->call, 200, brake);
}

void handle_brake(struct request *request)
{
    request_submit(request, request->route->operation, on_brake, request);
}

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
    const struct controller *controller = request->controller;
    if (answer->refusal) {
        request_refuse(request, answer->refusal);
        return;
    }
    struct census census = census_take(controller->fleet);
    json_t *body = json_pack(
        "{s:s, s:{s:I, s:I, s:I, s:I, s:I}, s:o, s:o}", "version", TENURE_VERSION, "hosts", "total",
        (json_int_t)census.hosts, "eligible", (json_int_t)census.verdicts[ELIGIBLE], "stale",
        (json_int_t)census.stale, "fenced", (json_int_t)census.fenced, "draining",
        (json_int_t)census.draining, "excluded", excluded_document(census.verdicts), "timing",
        timing_document(&controller->config.timing));
    json_object_update_new(body, json_loads(answer->document, 0, NULL));
    add_brake_count(json_object_get(body, "brake"), controller);
    call_reply_json(request->call, 200, body);
}

static void read_totals(struct request *request)
{
    request_submit(request, OP_READ_TOTALS, on_totals, request);
}

void handle_fleet(struct request *request)
{
    request_after_read(request, read_totals);
}
