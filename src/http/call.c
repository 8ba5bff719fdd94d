#include "http/call.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <string.h>
#include <time.h>

#include "base/timer.h"
#include "http/body.h"
#include "http/connection.h"
#include "http/limits.h"
#include "http/target.h"

#define STREAM_COMMENT ":\n\n"

/* 15 digits print 0.1 as it was typed. */
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

struct call {
    struct turn turn; /* first, so that on_closed can find the call */
    struct event_base *base;
    struct evhttp_request *request; /* outlives its connection, until it is answered */
    struct target target;
    struct event *timer; /* for a stream's comments, or a late report of a hangup */
    void *data;
    GDestroyNotify destroy;
    void (*gone)(void *argument);
    void *gone_argument;
};

static bool is_head(const struct call *call)
{
    return evhttp_request_get_command(call->request) == EVHTTP_REQ_HEAD;
}

static struct evbuffer *reply_buffer(const struct call *call)
{
    return evhttp_request_get_output_buffer(call->request);
}

static void on_closed(struct turn *turn)
{
    struct call *call = (struct call *)turn;
    void (*gone)(void *argument) = call->gone;

    call->gone = NULL;
    if (gone)
        gone(call->gone_argument);
}

static void call_free(struct call *call)
{
    if (call->destroy)
        call->destroy(call->data);
    if (call->timer)
        event_free(call->timer);
    target_clear(&call->target);
    g_free(call);
}

struct call *call_open(struct event_base *base, struct pool *pool, struct evhttp_request *request)
{
    struct call *call = g_new0(struct call, 1);

    call->base = base;
    call->request = request;
    turn_begin(&call->turn, pool, request, on_closed);
    /* evhttp does not read the body of a HEAD, and would take it for the next request. */
    if (is_head(call) &&
        (call_header(call, "Content-Length") || call_header(call, "Transfer-Encoding")))
        call_add_header(call, "Connection", "close");

    g_autofree char *problem = target_parse(evhttp_request_get_uri(request), &call->target);
    if (!problem)
        return call;
    call_fail(call, HTTP_BADREQUEST, "invalid_url", "%s", problem);
    return NULL;
}

const char *call_method(const struct call *call)
{
    switch (evhttp_request_get_command(call->request)) {
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_PATCH:
        return "PATCH";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    case EVHTTP_REQ_OPTIONS:
        return "OPTIONS";
    default:
        return "GET";
    }
}

char *const *call_path(const struct call *call)
{
    return call->target.path;
}

json_t *call_query(const struct call *call)
{
    return call->target.query;
}

const char *call_header(const struct call *call, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(call->request), name);
}

size_t call_body_size(const struct call *call)
{
    return evbuffer_get_length(evhttp_request_get_input_buffer(call->request));
}

const void *call_body(struct call *call, size_t *size)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(call->request);

    *size = evbuffer_get_length(body);
    return *size ? (const void *)evbuffer_pullup(body, -1) : "";
}

json_t *call_json(struct call *call, size_t max_bytes)
{
    size_t size = call_body_size(call);
    g_autofree char *problem = NULL;

    if (size > max_bytes) {
        call_fail(call, HTTP_ENTITYTOOLARGE, "too_large",
                  "the body is too large: %zu bytes, and this route's limit is %zu", size,
                  max_bytes);
        return NULL;
    }
    const char *text = call_body(call, &size);
    json_t *body = body_parse(text, size, &problem);
    if (!body)
        call_fail(call, HTTP_BADREQUEST, "invalid_json", "%s", problem);
    return body;
}

void call_trust(struct call *call)
{
    if (call->turn.connection)
        connection_trust(call->turn.connection);
}

void call_make_urgent(struct call *call)
{
    call->turn.urgent = true;
}

void call_set_data(struct call *call, void *data, GDestroyNotify destroy)
{
    call->data = data;
    call->destroy = destroy;
}

/* Frames the chunk itself: evhttp would queue a buffer of 1 kB for even the shortest. */
static void send_chunk(struct call *call, const char *text, size_t size)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(call->request);
    bool chunked = evhttp_find_header(headers, "Transfer-Encoding") != NULL;

    if (!call->turn.connection || is_head(call))
        return;
    if (call_stream_backlog(call) > HTTP_MAX_STREAM_BACKLOG_BYTES) {
        connection_drop(call->turn.connection);
        return;
    }
    struct evbuffer *output = connection_output(call->turn.connection);
    if (chunked)
        evbuffer_add_printf(output, "%zx\r\n", size);
    evbuffer_add(output, text, size);
    if (chunked)
        evbuffer_add(output, "\r\n", 2);
}

static void on_timer(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct call *call = argument;

    if (!call->turn.connection) {
        evtimer_del(call->timer);
        on_closed(&call->turn);
        return;
    }
    send_chunk(call, STREAM_COMMENT, strlen(STREAM_COMMENT));
}

static void wake_every(struct call *call, int64_t period_ms)
{
    if (!call->timer)
        call->timer = event_new(call->base, -1, EV_PERSIST, on_timer, call);
    timer_start(call->timer, period_ms);
}

void call_watch(struct call *call, void (*gone)(void *argument), void *argument)
{
    call->gone = gone;
    call->gone_argument = argument;
    if (call->turn.connection)
        connection_notice_hangup(call->turn.connection);
    else
        wake_every(call, 1);
}

void call_forget_request(struct call *call)
{
    struct evkeyvalq *headers = evhttp_request_get_input_headers(call->request);
    struct evbuffer *body = evhttp_request_get_input_buffer(call->request);
    g_autofree char *connection = g_strdup(call_header(call, "Connection"));

    evbuffer_drain(body, evbuffer_get_length(body));
    target_clear(&call->target);
    call->target = (struct target){ 0 };
    evhttp_clear_headers(headers);
    /* evhttp reads this one when it replies. */
    if (connection)
        evhttp_add_header(headers, "Connection", connection);
}

void call_add_header(struct call *call, const char *name, const char *value)
{
    /* evhttp lets a line break through if a space follows it. */
    if (!strpbrk(value, "\r\n"))
        evhttp_add_header(evhttp_request_get_output_headers(call->request), name, value);
}

/* evhttp would format it for every reply. */
static const char *date_now(void)
{
    static char text[sizeof "Thu, 01 Jan 1970 00:00:00 GMT"];
    static time_t written_at;

    if (time(NULL) != written_at) {
        written_at = time(NULL);
        evutil_date_rfc1123(text, sizeof text, NULL);
    }
    return text;
}

/* Sends what is in the reply buffer, and finishes the call. */
static void send_reply(struct call *call, int status, const char *content_type)
{
    call_add_header(call, "Date", date_now());
    if (content_type)
        call_add_header(call, "Content-Type", content_type);
    if (is_head(call) && status != HTTP_NOCONTENT) {
        size_t size = evbuffer_get_length(reply_buffer(call));
        g_autofree char *length = g_strdup_printf("%zu", size);

        call_add_header(call, "Content-Length", length);
        evbuffer_drain(reply_buffer(call), size);
    }
    turn_end(&call->turn, call->request);
    evhttp_send_reply(call->request, status, NULL, NULL);
    if (call->turn.connection)
        connection_send_soon(call->turn.connection);
    call_free(call);
}

void call_reply(struct call *call, int status, const char *content_type, const void *body,
                size_t size)
{
    if (size > 0) {
        /* A browser must never take a sandbox's file for a page of ours. */
        call_add_header(call, "X-Content-Type-Options", "nosniff");
        evbuffer_add(reply_buffer(call), body, size);
        if (g_strcmp0(content_type, "application/json") == 0)
            evbuffer_add(reply_buffer(call), "\n", 1);
    }
    send_reply(call, status, content_type);
}

static int append(const char *text, size_t size, void *buffer)
{
    return evbuffer_add(buffer, text, size);
}

void call_reply_json(struct call *call, int status, json_t *body)
{
    struct evbuffer *buffer = reply_buffer(call);

    if (json_dump_callback(body, append, buffer, DUMP_FLAGS) != 0) {
        evbuffer_drain(buffer, evbuffer_get_length(buffer));
        evbuffer_add_printf(buffer, "{\"error\":\"the reply could not be written as JSON\","
                                    "\"code\":\"internal\"}");
        status = HTTP_INTERNAL;
    }
    json_decref(body);
    evbuffer_add(buffer, "\n", 1);
    send_reply(call, status, "application/json");
}

void call_fail(struct call *call, int status, const char *code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *bytes = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *message = g_utf8_make_valid(bytes, -1);
    call_reply_json(call, status, json_pack("{ssss}", "error", message, "code", code));
}

void call_stream_start(struct call *call)
{
    if (!call->turn.connection)
        return;
    call_add_header(call, "Content-Type", "text/event-stream");
    call_add_header(call, "Cache-Control", "no-store");
    /* nginx would otherwise hold events back until its buffer fills or the stream ends. */
    call_add_header(call, "X-Accel-Buffering", "no");
    /* To its client a HEAD is over with the headers, but this connection stays taken. */
    if (is_head(call))
        call_add_header(call, "Connection", "close");
    evhttp_send_reply_start(call->request, HTTP_OK, NULL);
    wake_every(call, HTTP_STREAM_COMMENT_MS);
}

void call_stream_send(struct call *call, const char *id, const char *name, const char *data)
{
    g_autoptr(GString) event = g_string_new(NULL);

    if (id)
        g_string_append_printf(event, "id: %s\n", id);
    if (name)
        g_string_append_printf(event, "event: %s\n", name);
    g_string_append_printf(event, "data: %s\n\n", data);
    send_chunk(call, event->str, event->len);
}

size_t call_stream_backlog(const struct call *call)
{
    const struct connection *connection = call->turn.connection;

    return connection ? evbuffer_get_length(connection_output(connection)) : 0;
}

void call_stream_end(struct call *call)
{
    turn_end(&call->turn, call->request);
    evhttp_send_reply_end(call->request);
    call_free(call);
}
