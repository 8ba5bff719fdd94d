#include "agent/streams/host_stream.h"

#include "agent/streams/dial.h"
#include "agent/streams/feeds.h"
#include "agent/streams/pump.h"
#include "agent/streams/source.h"
#include "base/log.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* libcurl and the source take a few each, and as many again are left for the agent's other work. */
enum { STREAMS_MAX = 2048, DESCRIPTORS_PER_STREAM = 16 };

static void clear_stream(void *data)
{
    struct host_stream *stream = data;
    json_decref(stream->order);
    g_clear_pointer(&stream->helper, helper_file_unref);
    g_free(stream->id);
    g_free(stream->sandbox_id);
    g_free(stream->directory);
    g_free(stream->url);
    g_free(stream->failure);
}

void host_stream_unref(struct host_stream *stream)
{
    g_rc_box_release_full(stream, clear_stream);
}

static void reach(struct host_stream *stream, enum stream_stage stage)
{
    stream->stage = stage;
    eventfd_write(event_get_fd(stream->streams->news), 1);
}

static void *run(void *data)
{
    struct host_stream *stream = data;
    struct tunnel tunnel;
    stream->failure = dial_controller(stream, &tunnel);
    if (!stream->failure) {
        reach(stream, STREAM_CONNECTED);
        struct source source;
        source_open(&source, stream);
        pump_run(stream, &tunnel, &source);
        source_close(&source);
        tunnel_close(&tunnel);
    }
    reach(stream, STREAM_OVER);
    return NULL;
}

static void join(struct host_stream *stream)
{
    g_thread_join(stream->thread);
    if (stream->failure)
        log_warn("cannot open a stream", "sandbox", stream->sandbox_id, "reason", stream->failure);
    host_stream_unref(stream);
}

static void on_news(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct host_streams *streams = context;
    eventfd_read(fd, &(eventfd_t){ 0 });
    for (GList *link = streams->open.head, *next; link; link = next) {
        struct host_stream *stream = link->data;
        next = link->next;
        if (stream->stage == STREAM_OVER) {
            g_queue_delete_link(&streams->open, link);
            join(stream);
        }
    }
    event_active(streams->changed, 0, 0);
}

const char *host_streams_lack(const struct host_streams *streams, const struct copy *copy,
                              enum stream_source source, const json_t *order)
{
    g_autofree char *log = g_build_filename(copy->directory, feed_log_name(order), NULL);
    if (source == SOURCE_LOG && !g_str_has_suffix(log, SHIM_LOG) && access(log, F_OK) < 0)
        return "this sandbox's shim is older than streams, and keeps stdout and stderr together";
    if (source != SOURCE_HELPER)
        return NULL;
    if (!copy->heard.serves)
        return copy->has_hooks
                   ? "this sandbox lacks streams: its template had no `helper` when it started"
                   : "this sandbox lacks streams: its shim is older than they are; make it again";
    return streams->helpers ? NULL : "this host lacks tenure-helper; see its agent's log";
}

static bool has_room(const struct host_streams *streams)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    return streams->open.length < MIN(STREAMS_MAX, limit.rlim_cur / DESCRIPTORS_PER_STREAM);
}

struct host_stream *host_stream_start(struct host_streams *streams, const struct copy *copy,
                                      enum stream_source source, const char *id,
                                      const json_t *order)
{
    if (!has_room(streams))
        return NULL;
    struct host_stream *stream = g_rc_box_new(struct host_stream);
    *stream = (struct host_stream){
        .streams = streams,
        .source = source,
        .id = g_strdup(id),
        .sandbox_id = g_strdup(copy->id),
        .directory = g_strdup(copy->directory),
        .url = g_strdup(tenure_client_url(streams->link->client)),
        .fencing_token = copy->fencing_token,
        .helper = source == SOURCE_HELPER ? helpers_find(streams->helpers, copy) : NULL,
        .order = json_deep_copy(order),
        .copy_has_ended = copy->facts.phase == COPY_ENDED,
    };
    stream->thread = g_thread_try_new("stream", run, stream, NULL);
    if (!stream->thread) {
        host_stream_unref(stream);
        return NULL;
    }
    g_queue_push_tail(&streams->open, stream);
    return g_rc_box_acquire(stream);
}

void host_streams_review(struct host_streams *streams)
{
    for (GList *link = streams->open.head; link; link = link->next) {
        struct host_stream *stream = link->data;
        const struct copy *copy =
            copies_find(streams->copies, stream->sandbox_id, stream->fencing_token);
        stream->copy_has_ended = !copy || copy->facts.phase == COPY_ENDED;
    }
    if (streams->helpers)
        helpers_review(streams->helpers, streams->copies);
}

void host_streams_interrupt(struct host_streams *streams)
{
    eventfd_write(streams->stop_fd, 1);
}

void host_streams_open(struct host_streams *streams)
{
    streams->helpers = helpers_load(streams->copies->driver);
    streams->stop_fd = eventfd(0, EFD_CLOEXEC);
    streams->news = event_new(streams->link->base, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                              EV_READ | EV_PERSIST, on_news, streams);
    event_add(streams->news, NULL);
}

void host_streams_close(struct host_streams *streams)
{
    host_streams_interrupt(streams);
    g_queue_clear_full(&streams->open, (GDestroyNotify)join);
    int news_fd = event_get_fd(streams->news);
    event_free(streams->news);
    close_fd(&news_fd);
    close_fd(&streams->stop_fd);
    g_clear_pointer(&streams->helpers, helpers_free);
}
