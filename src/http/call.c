#include "http/call.h"

#include <event2/event.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/timer.h"
#include "http/body.h"
#include "http/connection.h"
#include "http/limits.h"
#include "http/replies.h"
#include "http/target.h"

#define STREAM_COMMENT ":\n\n"
#define LAST_CHUNK "0\r\n\r\n"

enum { USUAL_HEAD_BYTES = 255 };

/* 15 digits print 0.1 as it was typed. */
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

enum framing { FRAMING_NONE_YET, FRAMING_LENGTH, FRAMING_CHUNKS, FRAMING_UNTIL_CLOSE };

struct call {
    struct turn turn; /* first, so that its functions can find the call */
    struct event_base *base;
    struct target target;
    GString *headers; /* of the reply; NULL if there are none yet */
    enum framing framing;
    bool closes;
    struct event *timer; /* for a stream's comments, or a late report of a hangup */
    void *data;
    GDestroyNotify destroy;
    void (*gone)(void *argument);
    void *gone_argument;
    struct call_flow flow;
};

static bool is_head(const struct call *call)
{
    return call->turn.message.method == HTTP_HEAD;
}

static void on_closed(struct turn *turn)
{
    struct call *call = (struct call *)turn;
    void (*gone)(void *argument) = call->gone;

    call->gone = NULL;
    if (gone)
        gone(call->gone_argument);
}

static size_t on_received(struct turn *turn, const char *bytes, size_t size)
{
    const struct call_flow *flow = &((struct call *)turn)->flow;

    return flow->received(flow->owner, bytes, size);
}

static void on_ended(struct turn *turn)
{
    const struct call_flow *flow = &((struct call *)turn)->flow;

    flow->ended(flow->owner);
}

static void on_drained(struct turn *turn)
{
    const struct call_flow *flow = &((struct call *)turn)->flow;

    if (flow->drained)
        flow->drained(flow->owner);
}

static void finish(struct call *call)
{
    turn_end(&call->turn, call->closes);
    if (call->destroy)
        call->destroy(call->data);
    if (call->timer)
        event_free(call->timer);
    if (call->headers)
        g_string_free(call->headers, TRUE);
    target_clear(&call->target);
    g_free(call);
}

struct call *call_open(struct event_base *base, struct connection *connection)
{
    struct call *call = g_new(struct call, 1);
    const struct message *message = &call->turn.message;

    *call = (struct call){
        { .closed = on_closed, .received = on_received, .ended = on_ended, .drained = on_drained },
        base,
    };
    turn_begin(&call->turn, connection);
    /* A proxy may have taken the body of a HEAD for the next request. */
    call->closes = !message->keeps_alive || (is_head(call) && message->length != 0);

    g_autofree char *problem = target_parse(message->head->str, &call->target);
    if (!problem)
        return call;
    call_fail(call, 400, "invalid_url", "%s", problem);
    return NULL;
}

/* The request */

const char *call_method(const struct call *call)
{
    return is_head(call) ? "GET" : llhttp_method_name(call->turn.message.method);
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
    return message_header(&call->turn.message, name);
}

size_t call_body_size(const struct call *call)
{
    return call->turn.message.body ? call->turn.message.body->len : 0;
}

const void *call_body(struct call *call, size_t *size)
{
    *size = call_body_size(call);
    return *size ? call->turn.message.body->str : "";
}

json_t *call_json(struct call *call, size_t max_bytes)
{
    size_t size = call_body_size(call);
    g_autofree char *problem = NULL;

    if (size > max_bytes) {
        call_fail(call, 413, "too_large",
                  "the body is too large: %zu bytes, and this route's limit is %zu", size,
                  max_bytes);
        return NULL;
    }
    const char *text = call_body(call, &size);
    json_t *body = body_parse(text, size, &problem);
    if (!body)
        call_fail(call, 400, "invalid_json", "%s", problem);
    return body;
}

uint32_t call_peer_hash(const struct call *call)
{
    return call->turn.connection ? connection_peer_hash(call->turn.connection) : 0;
}

void call_close_after(struct call *call)
{
    call->closes = true;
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

void call_keep_urgency(struct call *call)
{
    call->turn.neutral = true;
}

void call_set_data(struct call *call, void *data, GDestroyNotify destroy)
{
    call->data = data;
    call->destroy = destroy;
}

static void on_timer(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct call *call = argument;

    if (!call->turn.connection) {
        evtimer_del(call->timer);
        on_closed(&call->turn);
        return;
    }
    call_send(call, STREAM_COMMENT, strlen(STREAM_COMMENT));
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
    call->turn.watched = true;
    if (call->turn.connection)
        connection_resume(call->turn.connection);
    else
        wake_every(call, 1);
}

void call_forget_request(struct call *call)
{
    message_clear(&call->turn.message);
    target_clear(&call->target);
    call->target = (struct target){ 0 };
}

/* The reply */

static void append_header(GString *text, const char *name, const char *value)
{
    g_string_append(g_string_append(text, name), ": ");
    g_string_append(g_string_append(text, value), "\r\n");
}

void call_add_header(struct call *call, const char *name, const char *value)
{
    if (strpbrk(value, "\r\n"))
        return;
    if (!call->headers)
        call->headers = g_string_new(NULL);
    append_header(call->headers, name, value);
}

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

static void write_bytes(struct call *call, const void *bytes, size_t size)
{
    if (call->turn.connection)
        connection_write(call->turn.connection, bytes, size);
}

static void send_head(struct call *call, int status, const char *content_type, int64_t length)
{
    g_autoptr(GString) head = g_string_sized_new(USUAL_HEAD_BYTES);
    char number[sizeof "HTTP/1.1 9223372036854775807"];

    snprintf(number, sizeof number, "HTTP/1.1 %d ", status);
    g_string_append(g_string_append(g_string_append(head, number), reply_phrase(status)), "\r\n");
    append_header(head, "Date", date_now());
    if (content_type) {
        append_header(head, "Content-Type", content_type);
        /* A browser must never take a sandbox's file for a page of ours. */
        append_header(head, "X-Content-Type-Options", "nosniff");
    }
    snprintf(number, sizeof number, "%" PRId64, length);
    if (call->framing == FRAMING_LENGTH && status != 204)
        append_header(head, "Content-Length", number);
    if (call->framing == FRAMING_CHUNKS)
        append_header(head, "Transfer-Encoding", "chunked");
    call->closes |= !call->turn.is_whole || call->framing == FRAMING_UNTIL_CLOSE;
    if (status != 101 && (call->closes || call->turn.message.is_http_1_0))
        append_header(head, "Connection", call->closes ? "close" : "keep-alive");
    if (call->headers)
        g_string_append(head, call->headers->str);
    g_string_append(head, "\r\n");
    write_bytes(call, head->str, head->len);
    /* A chunk's size may start with any number of zeros. */
    call->turn.probe = call->framing == FRAMING_CHUNKS && !is_head(call) ? '0' : '\0';
}

void call_reply(struct call *call, int status, const char *content_type, const void *body,
                size_t size)
{
    bool ends_line = size > 0 && g_strcmp0(content_type, "application/json") == 0;

    call->framing = FRAMING_LENGTH;
    send_head(call, status, content_type, (int64_t)size + ends_line);
    if (!is_head(call) && size > 0) {
        write_bytes(call, body, size);
        write_bytes(call, "\n", ends_line);
    }
    finish(call);
}

static int append(const char *text, size_t size, void *buffer)
{
    g_string_append_len(buffer, text, (gssize)size);
    return 0;
}

void call_reply_json(struct call *call, int status, json_t *body)
{
    g_autoptr(GString) text = g_string_new(NULL);

    if (json_dump_callback(body, append, text, DUMP_FLAGS) != 0) {
        g_string_assign(text, "{\"error\":\"the reply could not be written as JSON\","
                              "\"code\":\"internal\"}");
        status = 500;
    }
    json_decref(body);
    call_reply(call, status, "application/json", text->str, text->len);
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

/* Replies in pieces */

void call_body_start(struct call *call, int status, const char *content_type, int64_t length)
{
    bool can_chunk = !call->turn.message.is_http_1_0;

    call->framing = length >= 0 ? FRAMING_LENGTH : can_chunk ? FRAMING_CHUNKS : FRAMING_UNTIL_CLOSE;
    /* A HEAD is over with the headers, and its handler is told that the client has gone. */
    call->closes |= is_head(call);
    /* nginx would otherwise hold the pieces back until its buffer fills or the reply ends. */
    call_add_header(call, "X-Accel-Buffering", "no");
    call_add_header(call, "Cache-Control", "no-store");
    send_head(call, status, content_type, length);
    if (is_head(call) && call->turn.connection)
        connection_close_when_sent(call->turn.connection);
}

void call_send(struct call *call, const void *bytes, size_t size)
{
    char line[sizeof "ffffffffffffffff\r\n"];

    if (!call->turn.connection || size == 0)
        return;
    if (call_stream_backlog(call) > HTTP_MAX_STREAM_BACKLOG_BYTES) {
        connection_drop(call->turn.connection);
        return;
    }
    if (call->framing == FRAMING_CHUNKS)
        write_bytes(call, line, (size_t)snprintf(line, sizeof line, "%zx\r\n", size));
    write_bytes(call, bytes, size);
    if (call->framing == FRAMING_CHUNKS)
        write_bytes(call, "\r\n", 2);
}

void call_stream_start(struct call *call)
{
    call_body_start(call, 200, "text/event-stream", -1);
    if (call->turn.connection)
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
    call_send(call, event->str, event->len);
}

size_t call_stream_backlog(const struct call *call)
{
    return call->turn.connection ? connection_backlog(call->turn.connection) : 0;
}

void call_stream_end(struct call *call)
{
    if (call->framing == FRAMING_CHUNKS)
        write_bytes(call, LAST_CHUNK, strlen(LAST_CHUNK));
    finish(call);
}

void call_abort(struct call *call)
{
    if (call->turn.connection && call->framing == FRAMING_UNTIL_CLOSE)
        connection_reset(call->turn.connection);
    call->closes = true;
    finish(call);
}

/* Flows */

void call_set_flow(struct call *call, struct call_flow flow)
{
    call->flow = flow;
    if (!flow.ended)
        turn_forget_body(&call->turn);
    if (call->turn.connection)
        connection_flow(call->turn.connection);
}

bool call_is_whole(const struct call *call)
{
    return call->turn.is_whole;
}

static void take_in(struct call *call, enum intake intake)
{
    if (call->turn.connection)
        connection_take_in(call->turn.connection, intake);
}

void call_receive_body(struct call *call)
{
    take_in(call, INTAKE_PASS);
}

void call_gather_body(struct call *call, void (*done)(void *argument), void *argument)
{
    call->flow = (struct call_flow){ .ended = done, .owner = argument };
    take_in(call, INTAKE_GATHER);
}

bool call_wants_protocol(const struct call *call, const char *protocol)
{
    const char *wanted = call_header(call, "Upgrade");

    return wanted && g_ascii_strcasecmp(wanted, protocol) == 0 && call->turn.is_whole &&
           call->turn.message.method == HTTP_GET;
}

void call_switch_protocols(struct call *call, const char *protocol)
{
    call->framing = FRAMING_UNTIL_CLOSE;
    call_add_header(call, "Connection", "Upgrade");
    call_add_header(call, "Upgrade", protocol);
    send_head(call, 101, NULL, -1);
    take_in(call, INTAKE_RAW);
}

void call_hold_input(struct call *call, bool held)
{
    bool resumes = call->turn.held && !held;

    call->turn.held = held;
    if (resumes && call->turn.connection)
        connection_resume(call->turn.connection);
}
