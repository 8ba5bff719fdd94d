/* The work poll: a holder's list, held back until it differs from the one that the host has. */
#include "base/clock.h"
#include "controller/changes.h"
#include "controller/routes.h"

/* How long a poll that ran out stays on watch for the host's next one. */
enum { LINGER_MS = 2000 };

struct poll {
    struct controller *controller;
    struct request *request; /* NULL while it lingers */
    struct watcher *watcher;
    char *name;     /* host, form, holder and cursor */
    char *document; /* the list, as long as it matches the cursor */
    int64_t until_ms;
};

static void poll_free(struct poll *poll)
{
    if (g_hash_table_lookup(poll->controller->idle_polls, poll->name) == poll)
        g_hash_table_remove(poll->controller->idle_polls, poll->name);
    watcher_free(poll->watcher);
    g_free(poll->name);
    g_free(poll->document);
    g_free(poll);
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
        watcher_wait(poll->watcher, poll->until_ms - monotonic_ms());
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
    const char *host = field_text(request->fields, "agent_id");
    int64_t wait_ms = field_integer(request->fields, "wait");
    const char *form = field_flag(request->fields, "brief") ? "brief" : "whole";
    g_autofree char *name = g_strjoin(" ", host, form, field_text(request->fields, "holder"),
                                      field_text(request->fields, "after"), NULL);

    /* A wait under a tick could end before a change made elsewhere was noticed. */
    struct poll *poll = wait_ms >= 2 * controller->config.timing.tick_ms
                            ? g_hash_table_lookup(controller->idle_polls, name)
                            : NULL;
    if (poll) {
        g_hash_table_remove(controller->idle_polls, name);
        watcher_wait(poll->watcher, wait_ms);
    } else {
        poll = g_new(struct poll, 1);
        *poll = (struct poll){ controller, .name = g_steal_pointer(&name) };
        poll->watcher = watcher_new(controller->changes, "host", host, on_woken, poll);
        request_submit(request, OP_READ_WORK, on_list, poll);
    }
    poll->request = request;
    poll->until_ms = monotonic_ms() + wait_ms;
    call_forget_request(request->call);
    call_watch(request->call, watcher_cancel, poll->watcher);
}
