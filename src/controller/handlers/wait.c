/* Holds a request until its sandbox has ended. */
#include "base/clock.h"
#include "controller/background/changes.h"
#include "controller/handlers/handlers.h"

enum { RETRY_MS = 1000, LOOK_AGAIN_MS = 60000 };

static const struct tally_limits limits = { 2048, 8192, 4096 };

struct awaited_end {
    struct request *request;
    struct watcher *watcher;
    int64_t until_ms;
};

/* Gives the request, to be finished. */
static struct request *stop_waiting(struct awaited_end *end)
{
    struct request *request = end->request;
    watcher_free(end->watcher);
    g_free(end);
    return request;
}

static void on_sandbox(void *caller, const struct answer *answer)
{
    struct awaited_end *end = caller;
    json_auto_t *sandbox = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    int64_t left_ms = end->until_ms - monotonic_ms();

    if (request_is_revoked(end->request))
        request_refuse(stop_waiting(end), REFUSAL_INVALID_TOKEN);
    else if (json_object_get(sandbox, "ended_at"))
        request_reply(stop_waiting(end), 200, answer->document);
    else if (left_ms > 0 && (sandbox || answer->from_store))
        watcher_wait(end->watcher, MIN(left_ms, sandbox ? LOOK_AGAIN_MS : RETRY_MS));
    else if (sandbox)
        request_reply(stop_waiting(end), 202, answer->document);
    else
        request_refuse(stop_waiting(end), answer->refusal);
}

/* A controller that stops ends a timeout early. A caller that gave none expects no 202. */
static void on_woken(void *owner, enum wakening why)
{
    struct awaited_end *end = owner;
    if (why == WOKEN_TO_STOP && request_is_cut_short(end->request) && end->until_ms != INT64_MAX) {
        end->until_ms = 0;
    } else if (why == WOKEN_TO_STOP) {
        request_refuse(stop_waiting(end), REFUSAL_STOPPING);
        return;
    }
    static const char *const names[] = { "id", "project", "all_projects", "redacted", NULL };
    store_submit(end->request->services->store, OP_READ_SANDBOX,
                 fields_picked(end->request->fields, names), on_sandbox, end);
}

void handle_wait(struct request *request)
{
    struct services *services = request->services;
    if (!request_hold(request, &services->waits, limits)) {
        request_refuse(request, REFUSAL_TOO_MANY_WAITS);
        return;
    }
    json_t *timeout = json_object_get(request->fields, "timeout");
    if (timeout)
        request_allow_stop(request);
    struct awaited_end *end = g_new(struct awaited_end, 1);
    *end =
        (struct awaited_end){ request, NULL,
                              timeout ? monotonic_ms() + json_integer_value(timeout) : INT64_MAX };
    end->watcher =
        watcher_new(services->changes, "sandbox", field_text(request->fields, "id"), on_woken, end);
    call_watch(request->call, watcher_cancel, end->watcher);
    on_woken(end, WOKEN_BY_CHANGE);
}
