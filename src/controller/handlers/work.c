/* The work poll: how a host learns what to run. It sends the cursor of the list that it has, and
 * the reply waits until the list differs, or until the wait that it asked for is over. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "controller/background/changes.h"
#include "controller/handlers/handlers.h"

/* How long a poll that has been answered stays on watch for the host's next one. */
enum { LINGER_MS = 2000 };

struct work_poll {
    struct services *services;
    struct request *request; /* NULL while it lingers */
    struct watcher *watcher;
    char *name;     /* the request's fields as text: host, form, holder and cursor */
    char *document; /* the list, as long as it matches the cursor; or NULL if not yet read */
    int64_t until_ms;
};

static void poll_free(struct work_poll *poll)
{
    if (g_hash_table_lookup(poll->services->idle_polls, poll->name) == poll)
        g_hash_table_remove(poll->services->idle_polls, poll->name);
    watcher_free(poll->watcher);
    free(poll->name);
    g_free(poll->document);
    g_free(poll);
}

/* Thousands of polls wait at once. As a tree of JSON a request's fields take five times the memory
 * that they take as text, so they are freed here, and parsed again from `name` if the list must be
 * read. */
static void wait_for_change(struct work_poll *poll)
{
    g_clear_pointer(&poll->request->fields, json_decref);
    watcher_wait(poll->watcher, poll->until_ms - monotonic_ms());
}

/* The next poll with the same cursor takes over the watch, so a list is read only when it may have
 * changed. */
static void linger(struct work_poll *poll, const char *document)
{
    request_reply(g_steal_pointer(&poll->request), 200, document);
    struct work_poll *earlier = g_hash_table_lookup(poll->services->idle_polls, poll->name);
    if (earlier)
        poll_free(earlier);
    g_hash_table_insert(poll->services->idle_polls, poll->name, poll);
    watcher_wait(poll->watcher, LINGER_MS);
}

static char *name_of(const json_t *fields)
{
    return json_dumps(fields, JSON_COMPACT | JSON_SORT_KEYS);
}

/* The host will ask next with this list's cursor, which read_work.sql puts before any user's text.
 */
static void follow_cursor(struct work_poll *poll, const char *document)
{
    static const char key[] = "\"cursor\":\"";
    const char *cursor = strstr(document, key) + strlen(key);
    json_t *fields = poll->request->fields;
    json_object_set_new(fields, "after", json_stringn(cursor, strcspn(cursor, "\"")));
    free(poll->name);
    poll->name = name_of(fields);
}

static void on_list(void *caller, const struct answer *answer)
{
    struct work_poll *poll = caller;
    g_clear_pointer(&poll->document, g_free);
    if (!answer->document || request_is_revoked(poll->request)) {
        request_refuse(poll->request, answer->document ? REFUSAL_INVALID_TOKEN : answer->refusal);
        poll_free(poll);
    } else if (answer->refusal != REFUSAL_UNCHANGED) {
        follow_cursor(poll, answer->document);
        linger(poll, answer->document);
    } else {
        poll->document = g_strdup(answer->document);
        if (monotonic_ms() < poll->until_ms)
            wait_for_change(poll);
        else
            linger(poll, poll->document);
    }
}

/* A poll that took over from a changed list has nothing to answer with until it has read one. */
static void on_woken(void *owner, enum wakening why)
{
    struct work_poll *poll = owner;
    if (!poll->request) {
        poll_free(poll);
    } else if (why == WOKEN_BY_CHANGE || (!poll->document && poll->services->store)) {
        poll->request->fields = json_loads(poll->name, 0, NULL);
        request_submit(poll->request, OP_READ_WORK, on_list, poll);
    } else if (why == WOKEN_BY_TIME) {
        linger(poll, poll->document);
    } else {
        if (poll->document) /* as if its wait were over: the host asks again, perhaps elsewhere */
            request_reply(poll->request, 200, poll->document);
        else
            request_refuse(poll->request, REFUSAL_STORE_UNAVAILABLE);
        poll_free(poll);
    }
}

void handle_work(struct request *request)
{
    struct services *services = request->services;
    int64_t wait_ms = field_integer(request->fields, "wait");
    json_object_del(request->fields, "wait");
    char *name = name_of(request->fields);

    /* A wait under a tick could end before a change made elsewhere was noticed. */
    struct work_poll *poll = wait_ms >= 2 * services->config->timing.tick_ms
                                 ? g_hash_table_lookup(services->idle_polls, name)
                                 : NULL;
    if (poll) {
        g_hash_table_remove(services->idle_polls, name);
        free(name);
        poll->request = request;
        poll->until_ms = monotonic_ms() + wait_ms;
        wait_for_change(poll);
    } else {
        poll = g_new(struct work_poll, 1);
        *poll = (struct work_poll){ services, request, .name = name,
                                    .until_ms = monotonic_ms() + wait_ms };
        poll->watcher = watcher_new(services->changes, "host",
                                    field_text(request->fields, "agent_id"), on_woken, poll);
        request_submit(request, OP_READ_WORK, on_list, poll);
    }
    call_forget_request(request->call);
    call_watch(request->call, watcher_cancel, poll->watcher);
}
