/* What operators do to hosts and to the brake. Each action is logged, and followed by a tick. */
#include "base/log.h"
#include "controller/background/housekeeping.h"
#include "controller/handlers/handlers.h"
#include "controller/power/fence_options.h"
#include "controller/status/documents.h"

static void log_action(const struct request *request, const struct answer *answer)
{
    json_t *fields = request->fields;
    if (answer->outcome == OUTCOME_APPLIED)
        log_info("operator action", "method", request->route->method, "route", request->route->path,
                 "host", field_text(fields, "agent_id"), "sandbox", field_text(fields, "id"),
                 "hold", field_text(fields, "hold"), "mode", field_text(fields, "mode"), "name",
                 field_text(fields, "name"), "reason", field_text(fields, "reason"), "actor",
                 field_text(fields, "actor"));
}

static void on_action(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    log_action(request, answer);
    housekeeping_hurry(request->services->housekeeping);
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

void handle_fence_target(struct request *request)
{
    g_autofree char *error = fence_target_check(request->fields);
    if (error)
        request_reject_field(request, error);
    else
        handle_operator_action(request);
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
    add_brake_count(brake, request->services->fleet, &request->services->config->timing);
    call_reply_json(request->call, 200, brake);
}

void handle_brake(struct request *request)
{
    request_submit(request, request->route->operation, on_brake, request);
}

static void on_caller_gone(void *caller)
{
    struct request *request = caller;
    store_abandon_report(request->services->store, request);
}

/* A report can keep the server busy for minutes, which is wasted once nobody is waiting for it. */
void submit_report(struct request *request, answered_fn *done)
{
    call_watch(request->call, on_caller_gone, request);
    request_submit(request, request->route->operation, done, request);
}

void handle_report(struct request *request)
{
    submit_report(request, request_answer);
}
