/* Making sandboxes, waiting for them to run, and changing their lifetime. */
#include <string.h>

#include "base/clock.h"
#include "controller/changes.h"
#include "controller/explain.h"
#include "controller/routes.h"
#include "controller/scheduler.h"

enum { START_MAX_MS = 600000, RETRY_MS = 250, FIRST_LOOK_MS = 100 };

void handle_schedule(struct request *request)
{
    if (field_flag(request->fields, "dry_run"))
        answer_dry_run(request);
    else
        schedule_request(request, false, request_reply);
}

/* A create that has been placed, and waits to hear that its sandbox has run. */
struct start {
    struct request *request;
    struct watcher *watcher;
    int status;
    int64_t claim_by_ms;
};

static void start_free(struct start *start)
{
    watcher_free(start->watcher);
    g_free(start);
}

static void on_abandoned(void *caller, const struct answer *answer)
{
    struct start *start = caller;
    watcher_wait(start->watcher, answer->refusal ? RETRY_MS : 0);
}

/* False if there is nothing to say yet. */
static bool reply_if_over(const struct start *start, json_t *sandbox, const char *document)
{
    const char *status = field_text(sandbox, "status"), *detail = field_text(sandbox, "detail");
    struct request *request = start->request;

    if (json_object_get(sandbox, "started_at"))
        request_reply(request, start->status, document);
    else if (g_strcmp0(field_text(sandbox, "cause"), "not_claimed") == 0)
        request_refuse(request, "not_claimed");
    else if (strcmp(status, "creating") == 0 || strcmp(status, "starting") == 0)
        return false;
    else
        call_reply_json(
            request->call, 502,
            json_pack("{s:o, s:s, s:O, s:s*}", "error",
                      json_sprintf("sandbox %s did not start on %s: %s", field_text(sandbox, "id"),
                                   field_text(sandbox, "owner_agent_id"), detail ? detail : status),
                      "code", "start_failed", "id", json_object_get(sandbox, "id"), "detail",
                      detail));
    return true;
}

static void on_sandbox(void *caller, const struct answer *answer)
{
    struct start *start = caller;
    json_auto_t *sandbox = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    bool unclaimed = g_strcmp0(field_text(sandbox, "status"), "creating") == 0;
    int64_t left_ms =
        start->claim_by_ms - monotonic_ms() + (sandbox && !unclaimed ? START_MAX_MS : 0);

    if (sandbox && reply_if_over(start, sandbox, answer->document)) {
        start_free(start);
    } else if (left_ms > 0) {
        watcher_wait(start->watcher, sandbox ? left_ms : RETRY_MS);
    } else if (unclaimed && left_ms > -start->request->controller->config.timing.deadline_ms) {
        store_submit(start->request->controller->store, OP_ABANDON, json_incref(sandbox),
                     on_abandoned, start);
    } else {
        request_refuse(start->request, "placement_unknown");
        start_free(start);
    }
}

static void on_woken(void *owner, enum wakening why)
{
    struct start *start = owner;
    if (why == WOKEN_TO_STOP) {
        request_refuse(start->request, "placement_unknown");
        start_free(start);
    } else {
        store_submit(start->request->controller->store, OP_READ_SANDBOX,
                     json_pack("{s:O}", "id", json_object_get(start->request->fields, "id")),
                     on_sandbox, start);
    }
}

static void await_start(struct request *request, int status, const char *document)
{
    (void)document; /* it is older than the watcher, so a change could be missed */
    struct controller *controller = request->controller;
    struct start *start = g_new(struct start, 1);
    *start = (struct start){ request, NULL, status,
                             monotonic_ms() + controller->config.create_timeout_ms };
    start->watcher = watcher_new(controller->changes, "sandbox", field_text(request->fields, "id"),
                                 on_woken, start);
    call_watch(request->call, watcher_cancel, start->watcher);
    watcher_wait(start->watcher, status == 201 ? FIRST_LOOK_MS : 0);
}

void handle_create(struct request *request)
{
    if (field_flag(request->fields, "dry_run"))
        request_reject_field(request, "dry_run is for POST /v1/schedule");
    else
        schedule_request(request, true, await_start);
}

void handle_set_lifecycle(struct request *request)
{
    if (json_object_get(request->fields, "ttl_seconds") ||
        json_object_get(request->fields, "persistent"))
        request_relay(request);
    else
        request_reject_field(request, "ttl_seconds or persistent is required");
}
