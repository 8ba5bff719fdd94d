/* History, as a page or as a stream. Each read first numbers what has committed, so a caller sees
 * its own changes. */
#include <string.h>

#include "controller/api/route_fields.h"
#include "controller/background/changes.h"
#include "controller/handlers/handlers.h"

enum {
    LOOK_AGAIN_MS = 1000,
    SLOW_READER_MS = 100,
    BACKLOG_MAX_BYTES = 1 << 20,
};

static const struct tally_limits stream_limits = { 16, 128, 64 };

struct feed {
    struct request *request;
    struct watcher *watcher; /* NULL for a page */
    bool streaming;          /* the reply has begun */
};

/* A subscriber whose stream ends resumes with Last-Event-ID, and learns the reason then. */
static void end_feed(struct feed *feed, enum refusal refusal)
{
    if (feed->watcher)
        watcher_free(feed->watcher);
    if (feed->streaming)
        call_stream_end(feed->request->call);
    else
        request_refuse(feed->request, refusal);
    g_free(feed);
}

static void stream_page(struct feed *feed, const char *document)
{
    struct request *request = feed->request;
    json_auto_t *page = json_loads(document, 0, NULL);
    json_t *events = json_object_get(page, "items");
    if (!feed->streaming)
        call_stream_start(request->call);
    feed->streaming = true;

    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        g_autofree char *id = g_strdup_printf("%lld", field_integer(event, "id"));
        g_autofree char *data = json_dumps(event, JSON_COMPACT | JSON_REAL_PRECISION(15));
        call_stream_send(request->call, id, NULL, data);
    }
    json_object_set(request->fields, "after", json_object_get(page, "next"));
    json_object_del(request->fields, "last");
    watcher_wait(feed->watcher, json_array_size(events) == PAGE_MAX ? 0 : LOOK_AGAIN_MS);
}

static void on_page(void *caller, const struct answer *answer)
{
    struct feed *feed = caller;
    if (answer->from_store && feed->streaming) {
        watcher_wait(feed->watcher, LOOK_AGAIN_MS);
    } else if (answer->refusal) {
        end_feed(feed, answer->refusal);
    } else if (feed->watcher) {
        stream_page(feed, answer->document);
    } else {
        request_reply(feed->request, 200, answer->document);
        g_free(feed);
    }
}

static void on_numbered(void *caller, const struct answer *answer)
{
    struct feed *feed = caller;
    if (answer->refusal)
        on_page(feed, answer);
    else
        request_submit(feed->request, feed->request->route->operation, on_page, feed);
}

static void on_woken(void *owner, enum wakening why)
{
    struct feed *feed = owner;
    if (why == WOKEN_TO_STOP)
        end_feed(feed, REFUSAL_STOPPING);
    else if (request_is_revoked(feed->request))
        end_feed(feed, REFUSAL_INVALID_TOKEN);
    else if (feed->streaming && call_stream_backlog(feed->request->call) > BACKLOG_MAX_BYTES)
        watcher_wait(feed->watcher, SLOW_READER_MS);
    else
        /* Each has a key of its own, so that all who are waiting share one transaction. */
        store_submit(feed->request->services->store, OP_NUMBER_EVENTS,
                     json_pack("{s:o}", "key", json_sprintf("%p", (void *)feed)), on_numbered,
                     feed);
}

void handle_events(struct request *request)
{
    struct services *services = request->services;
    bool wants_stream = request_wants_events(request);
    const char *resumed = call_header(request->call, "Last-Event-ID");
    if (!request_resume_events(request, "after"))
        return;
    if (resumed && *resumed)
        json_object_del(request->fields, "last");
    if (wants_stream && !request_hold(request, &services->event_streams, stream_limits)) {
        request_refuse(request, REFUSAL_OVERLOADED);
        return;
    }

    struct feed *feed = g_new(struct feed, 1);
    *feed = (struct feed){ request };
    if (wants_stream) {
        request_allow_stop(request);
        json_object_set_new(request->fields, "limit", json_integer(PAGE_MAX));
        feed->watcher = watcher_new(services->changes, "events",
                                    field_text(request->fields, "project"), on_woken, feed);
        call_watch(request->call, watcher_cancel, feed->watcher);
    }
    on_woken(feed, WOKEN_BY_TIME);
}
