/* The work poll: a holder's list, held back until it differs from the one that the host has. */
#include <stdlib.h>

#include "base/clock.h"
#include "controller/changes.h"
#include "controller/routes.h"

/* How long a poll that ran out stays on watch for the host's next one. */
enum { LINGER_MS = 2000 };

struct poll {
    struct controller *controller;
    struct request *request; /* NULL while it lingers */
    struct watcher *watcher;
    char *name;     /* the request's fields as text: host, form, holder and cursor */
    char *document; /* the list, as long as it matches the cursor */
    int64_t until_ms;
};

static void poll_free(struct poll *poll)
{
    if (g_hash_table_lookup(poll->controller->idle_polls, poll->name) == poll)
        g_hash_table_remove(poll->controller->idle_polls, poll->name);
    watcher_free(poll->watcher);
    free(poll->name);
    g_free(poll->document);
    g_free(poll);
}

/* Polls wait by the thousand, and their fields take five times the room of their names. */
static void hold(struct poll *poll)
{
    g_clear_pointer(&poll->request->fields, json_decref);
    watcher_wait(poll->watcher, poll->until_ms - monotonic_ms());
}

static void on_list(void *caller, const struct answer *answer)
{
    struct poll *poll = caller;
    if (!answer->document) {
        request_refuse(poll->request, answer->refusal);
    } else if (request_is_revoked(poll->request)) {
        request_refuse(poll->request, "invalid_token");
    } else if (!answer_is(answer, "unchanged") || monotonic_ms() >= poll->until_ms) {
        request_reply(poll->request, 200, answer->document);
    } else {
        g_free(poll->document);
        poll->document = g_strdup(answer->document);
        hold(poll);
        return;
    }
    poll_free(poll);
}

/* The next poll with the same cursor takes over the watch, so an idle host is never read. */
static void linger(struct poll *poll)
{
    request_reply(g_steal_pointer(&poll->request), 200, poll->document);
    g_hash_table_replace(poll->controller->idle_polls, poll->name, poll);
    watcher_wait(poll->watcher, LINGER_MS);
}

static void on_woken(void *owner, enum wakening why)
{
    struct poll *poll = owner;
    if (poll->request && why == WOKEN_BY_CHANGE) {
        poll->request->fields = json_loads(poll->name, 0, NULL);
        request_submit(poll->request, OP_READ_WORK, on_list, poll);
    } else if (poll->request && why == WOKEN_BY_TIME) {
        linger(poll);
    } else {
        if (poll->request)
            request_refuse(poll->request, "stopping");
        poll_free(poll);
    }
}

void handle_work(struct request *request)
{
    struct controller *controller = request->controller;
    int64_t wait_ms = field_integer(request->fields, "wait");
    json_object_del(request->fields, "wait");
    char *name = json_dumps(request->fields, JSON_COMPACT | JSON_SORT_KEYS);

    /* A wait under a tick could end before a change made elsewhere was noticed. */
    struct poll *poll = wait_ms >= 2 * controller->config.timing.tick_ms
                            ? g_hash_table_lookup(controller->idle_polls, name)
                            : NULL;
    if (poll) {
        g_hash_table_remove(controller->idle_polls, name);
        free(name);
        poll->request = request;
        poll->until_ms = monotonic_ms() + wait_ms;
        hold(poll);
    } else {
        poll = g_new(struct poll, 1);
        *poll = (struct poll){ controller, request, .name = name,
                               .until_ms = monotonic_ms() + wait_ms };
        poll->watcher = watcher_new(controller->changes, "host",
                                    field_text(request->fields, "agent_id"), on_woken, poll);
        request_submit(request, OP_READ_WORK, on_list, poll);
    }
    call_forget_request(request->call);
    call_watch(request->call, watcher_cancel, poll->watcher);
}
