/* Lists endpoints, and holds the request while they are as its cursor says. Every answer comes from
 * a read of the database. If that fails, so does the request, and a balancer keeps what it has. */
#include <string.h>

#include "base/clock.h"
#include "controller/background/changes.h"
#include "controller/handlers/explain.h"
#include "controller/handlers/handlers.h"

enum { RETRY_MS = 500, REREAD_SPACING_MS = 250 };

/* A change has each of its project's requests read the list again, so these are low. */
static const struct tally_limits limits = { 128, 1024, 256 };

struct awaited_endpoints {
    struct request *request;
    struct watcher *watcher;
    int64_t until_ms;
};

static void reply_with_list(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    if (!answer->document)
        request_refuse(request, answer->refusal);
    else if (request_is_revoked(request))
        request_refuse(request, REFUSAL_INVALID_TOKEN);
    else
        call_reply(request->call, 200, "application/json", answer->document,
                   strlen(answer->document));
}

/* Gives the request, to be finished. */
static struct request *stop_waiting(struct awaited_endpoints *awaited)
{
    struct request *request = awaited->request;
    watcher_free(awaited->watcher);
    g_free(awaited);
    return request;
}

static void on_list(void *caller, const struct answer *answer)
{
    struct awaited_endpoints *awaited = caller;
    int64_t left_ms = awaited->until_ms - monotonic_ms();
    if (answer->refusal == REFUSAL_UNCHANGED)
        watcher_wait(awaited->watcher, MAX(left_ms, 0));
    else if (answer->refusal == REFUSAL_OVERLOADED && left_ms > RETRY_MS) /* many woke at once */
        watcher_wait(awaited->watcher, RETRY_MS);
    else
        reply_with_list(stop_waiting(awaited), answer);
}

static void submit(struct request *request, answered_fn *done, void *caller)
{
    json_object_del(request->fields, "wait");
    request_submit(request, OP_LIST_ENDPOINTS, done, caller);
}

/* The last read has no cursor, so it gives the list even if that is unchanged. */
static void on_woken(void *owner, enum wakening why)
{
    struct awaited_endpoints *awaited = owner;
    bool ends_early = request_is_cut_short(awaited->request);
    if (ends_early)
        awaited->until_ms = 0;
    if (monotonic_ms() >= awaited->until_ms)
        json_object_del(awaited->request->fields, "after");
    if (why == WOKEN_TO_STOP && !ends_early)
        request_refuse(stop_waiting(awaited), REFUSAL_STOPPING);
    else
        submit(awaited->request, on_list, awaited);
}

static void hold(struct request *request)
{
    request_allow_stop(request);
    const char *project = field_text(request->fields, "project");
    struct awaited_endpoints *awaited = g_new(struct awaited_endpoints, 1);
    *awaited = (struct awaited_endpoints){
        .request = request, .until_ms = monotonic_ms() + field_integer(request->fields, "wait")
    };
    awaited->watcher = watcher_new(request->services->changes, "endpoints",
                                   project ? project : project_of_new(request), on_woken, awaited);
    watcher_space(awaited->watcher, REREAD_SPACING_MS); /* the changes may all be to other groups */
    call_watch(request->call, watcher_cancel, awaited->watcher);
    submit(request, on_list, awaited);
}

void handle_endpoints(struct request *request)
{
    if (!json_object_get(request->fields, "after"))
        submit(request, reply_with_list, request);
    else if (request_hold(request, &request->services->endpoint_waits, limits))
        hold(request);
    else
        request_refuse(request, REFUSAL_TOO_MANY_WAITS);
}
