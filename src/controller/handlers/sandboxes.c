/* Making sandboxes, and waiting for them to run.
 *
 * POST /v1/schedule answers as soon as the placer has committed. POST /v1/sandboxes goes on to
 * watch the row until its host reports that it has run, and fails the sandbox if no host claims it
 * in time. Either answers 202 at once if it has been queued. */
#include <string.h>

#include "base/clock.h"
#include "controller/api/request_digest.h"
#include "controller/background/changes.h"
#include "controller/handlers/explain.h"
#include "controller/handlers/handlers.h"
#include "controller/placement/demand_fields.h"
#include "controller/placement/newer_fields.h"

enum {
    START_MAX_MS = 600000,
    RETRY_MS = 250,
    FIRST_LOOK_MS = 1000,
    QUEUED_DEMAND_MAX_BYTES = 4096
};

/* Every controller reads and keeps what each queued sandbox asks of a host. */
static bool is_too_large_to_queue(const json_t *fields)
{
    static const char *const names[] = { "labels", "resources", "features", NULL };
    json_auto_t *asked = fields_picked(fields, names);
    return json_dumpb(asked, NULL, 0, JSON_COMPACT) > QUEUED_DEMAND_MAX_BYTES;
}

static void place(struct request *request, placed_fn *done)
{
    json_t *fields = request->fields;
    if (field_number(fields, "queue_seconds") > 0 && is_too_large_to_queue(fields)) {
        request_reject_field(
            request, "with queue_seconds, labels, resources and features may come to 4096 bytes");
        return;
    }
    const char *objection = spread_objection(fields);
    if (objection) {
        request_reject_field(request, objection);
        return;
    }
    note_newer_fields(fields);
    g_autoptr(shared_demand) demand = demand_from_fields(fields);
    struct new_sandbox sandbox = { demand,
                                   fields,
                                   json_object_get(fields, "id") != NULL,
                                   field_number(fields, "queue_seconds") > 0,
                                   field_flag(fields, "awaited"),
                                   project_of_new(request) };

    json_object_del(fields, "dry_run");
    json_object_set_new(fields, "request_digest", request_digest(request->route->body, fields));
    if (!sandbox.may_be_repeat) {
        g_autofree char *id = g_uuid_string_random();
        json_object_set_new(fields, "id", json_string(id));
    }
    placer_place(request->services->placer, &sandbox, done, request);
}

static bool is_still_queued(const char *document)
{
    json_auto_t *sandbox = json_loads(document, 0, NULL);
    return g_strcmp0(field_text(sandbox, "status"), "queued") == 0;
}

/* 201 or 200; or 0, once the request has been finished with what was done in place of placing it.
 */
static int status_or_refusal(struct request *request, const struct placement_result *result)
{
    if (result->kind == PLACEMENT_NO_HOST) {
        reply_with_no_host(request, result->no_host);
    } else if (result->kind == PLACEMENT_OVER_QUOTA) {
        call_add_header(request->call, "Retry-After", "1");
        request_reply(request, 429, result->document);
    } else if (result->kind == PLACEMENT_REFUSED) {
        request_refuse_in_words(request, result->refusal, result->error);
    } else if (result->kind == PLACEMENT_QUEUED ||
               (result->kind == PLACEMENT_REPEATED && is_still_queued(result->document))) {
        request_reply(request, 202, result->document);
    } else {
        return result->kind == PLACEMENT_MADE ? 201 : 200;
    }
    return 0;
}

static void on_scheduled(void *request, const struct placement_result *result)
{
    int status = status_or_refusal(request, result);
    if (status)
        request_reply(request, status, result->document);
}

void handle_schedule(struct request *request)
{
    if (field_flag(request->fields, "dry_run"))
        answer_dry_run(request);
    else
        place(request, on_scheduled);
}

/* A create that has been placed, and waits to hear that its sandbox has run. */
struct awaited_start {
    struct request *request;
    struct watcher *watcher;
    int status;
    int64_t claim_by_ms;
};

static void start_free(struct awaited_start *start)
{
    watcher_free(start->watcher);
    g_free(start);
}

static void on_abandoned(void *caller, const struct answer *answer)
{
    struct awaited_start *start = caller;
    watcher_wait(start->watcher, answer->refusal ? RETRY_MS : 0);
}

/* False if there is nothing to say yet. */
static bool reply_if_over(const struct awaited_start *start, json_t *sandbox, const char *document)
{
    const char *status = field_text(sandbox, "status"), *detail = field_text(sandbox, "detail");
    const char *cause = field_text(sandbox, "cause"),
               *end_reason = field_text(sandbox, "end_reason");
    struct request *request = start->request;
    if (!detail && g_str_has_prefix(cause ? cause : "", "drain"))
        detail = "it was stopped for a drain";

    if (json_object_get(sandbox, "started_at"))
        request_reply(request, start->status, document);
    else if (g_strcmp0(end_reason, "deleted") == 0 || g_strcmp0(cause, "client") == 0)
        request_refuse(request, REFUSAL_DELETED);
    else if (g_strcmp0(cause, "not_claimed") == 0)
        request_refuse(request, REFUSAL_NOT_CLAIMED);
    else if (json_object_get(sandbox, "refusal"))
        call_fail(request->call, 409, "queue_timeout", "sandbox %s was %s",
                  field_text(sandbox, "id"), detail);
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
    static const char *const scope[] = { "id", "owner_agent_id", "lease_gen", NULL };
    struct awaited_start *start = caller;
    json_auto_t *sandbox = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    bool unclaimed = g_strcmp0(field_text(sandbox, "status"), "creating") == 0;
    int64_t left_ms =
        start->claim_by_ms - monotonic_ms() + (sandbox && !unclaimed ? START_MAX_MS : 0);

    if (sandbox && reply_if_over(start, sandbox, answer->document)) {
        start_free(start);
    } else if (left_ms > 0) {
        watcher_wait(start->watcher, sandbox ? left_ms : RETRY_MS);
    } else if (unclaimed && field_number(sandbox, "queue_seconds") > 0) {
        request_reply(start->request, 202, answer->document); /* it goes on waiting for a host */
        start_free(start);
    } else if (unclaimed && left_ms > -start->request->services->config->timing.deadline_ms) {
        store_submit(start->request->services->store, OP_ABANDON, fields_picked(sandbox, scope),
                     on_abandoned, start);
    } else {
        request_refuse(start->request, REFUSAL_PLACEMENT_UNKNOWN);
        start_free(start);
    }
}

static void on_woken(void *owner, enum wakening why)
{
    struct awaited_start *start = owner;
    if (why == WOKEN_TO_STOP) {
        request_refuse(start->request, REFUSAL_PLACEMENT_UNKNOWN);
        start_free(start);
    } else {
        store_submit(start->request->services->store, OP_READ_SANDBOX,
                     request_sandbox_item(start->request), on_sandbox, start);
    }
}

/* The placer's document is older than the watcher, so the row is read again lest a change be
 * missed. That is rare, and most sandboxes have started before it. */
static void await_start(void *caller, const struct placement_result *result)
{
    struct request *request = caller;
    int status = status_or_refusal(request, result);
    if (!status)
        return;
    struct services *services = request->services;
    struct awaited_start *start = g_new(struct awaited_start, 1);
    *start = (struct awaited_start){ request, NULL, status,
                                     monotonic_ms() + services->config->create_timeout_ms };
    start->watcher = watcher_new(services->changes, "sandbox", field_text(request->fields, "id"),
                                 on_woken, start);
    call_watch(request->call, watcher_cancel, start->watcher);
    watcher_wait(start->watcher,
                 status == 201 ? MIN(FIRST_LOOK_MS, services->config->create_timeout_ms) : 0);
}

void handle_create(struct request *request)
{
    if (field_flag(request->fields, "dry_run")) {
        request_reject_field(request, "dry_run is for POST /v1/schedule");
        return;
    }
    /* An awaited sandbox moves on from a host that does not claim it. */
    json_object_set_new(request->fields, "awaited", json_true());
    place(request, await_start);
}
