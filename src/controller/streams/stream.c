#include "controller/streams/stream.h"

#include <string.h>

#include "base/clock.h"
#include "base/timer.h"
#include "controller/api/error_replies.h"
#include "controller/background/changes.h"
#include "controller/streams/census.h"

enum {
    BACKLOG_HIGH_BYTES = 64 << 10,
    TICK_MS = 500,
    PING_MAX_MS = 15000,
    SILENCE_MIN_MS = 5000,
    TURN_MS = 2,
    COPY_CHECK_MS = 60000,
    COPY_RETRY_MS = 1000,
};

struct stream *stream_ref(struct stream *stream)
{
    return g_rc_box_acquire(stream);
}

static void clear_stream(void *data)
{
    struct stream *stream = data;
    frame_reader_clear(&stream->reader);
    json_decref(stream->order.claim);
    json_decref(stream->order.request);
    g_free(stream->state);
    g_free(stream->ticket_hash);
    g_free(stream->project);
    g_free(stream->id);
}

void stream_unref(struct stream *stream)
{
    g_rc_box_release_full(stream, clear_stream);
}

int64_t stream_ping_ms(const struct config *config)
{
    return CLAMP(config->timing.renew_interval_ms, TICK_MS, PING_MAX_MS);
}

/* Ending */

/* Dropping the row also tells a host that has yet to claim it that nobody is waiting. */
static void drop_command(struct stream *stream)
{
    if (stream->claim_watcher && stream->services->store)
        store_submit(stream->services->store, OP_DROP_COMMAND,
                     json_pack("{s:s}", "command_id", stream->id), NULL, NULL);
    g_clear_pointer(&stream->claim_watcher, watcher_free);
}

/* A host whose source is not reading would never get to a polite end. */
static void part_from_host(struct stream *stream, bool politely)
{
    if (stream->host)
        (politely ? call_stream_end : call_abort)(g_steal_pointer(&stream->host));
}

struct request *stream_close(struct stream *stream)
{
    struct request *request = g_steal_pointer(&stream->request);
    if (stream->order.kind->clear)
        stream->order.kind->clear(stream);
    part_from_host(stream, false);
    drop_command(stream);
    g_clear_pointer(&stream->copy_watcher, watcher_free);
    event_free(stream->tick);
    census_remove(stream->services->streams, stream->id, stream->project);
    call_watch(request->call, NULL, NULL);
    stream_unref(stream);
    return request;
}

void stream_finish(struct stream *stream)
{
    part_from_host(stream, true);
    stream->is_ending = true;
    call_hold_input(stream->request->call, true);
    if (call_stream_backlog(stream->request->call) == 0)
        call_stream_end(stream_close(stream)->call);
}

void stream_fail(struct stream *stream, enum refusal refusal, const char *words)
{
    const struct error_reply *reply = error_reply_for(refusal);
    g_autofree char *message =
        words ? g_strdup(words) : error_reply_message(reply, stream->request->fields);
    if (!stream->is_replying) {
        request_refuse_with(stream_close(stream), refusal, message);
    } else if (stream->is_ending) {
        call_stream_end(stream_close(stream)->call);
    } else if (stream->order.kind->tell_error) {
        stream->order.kind->tell_error(stream, reply->code, message);
        call_stream_end(stream_close(stream)->call);
    } else {
        call_abort(stream_close(stream)->call);
    }
}

static void cut(struct stream *stream, const char *cause)
{
    g_autofree char *words =
        g_strdup_printf("the stream of sandbox %s was cut, perhaps with its work half done: %s",
                        field_text(stream->request->fields, "id"), cause);
    stream_fail(stream, REFUSAL_COMMAND_LOST, words);
}

/* To the host */

static void send_frame(struct stream *stream, enum frame_kind kind, const char *bytes, size_t size)
{
    uint8_t header[FRAME_HEADER_BYTES];
    if (!stream->host)
        return;
    frame_put_header(header, kind, size);
    call_send(stream->host, header, sizeof header);
    call_send(stream->host, bytes, size);
    if (call_stream_backlog(stream->host) >= BACKLOG_HIGH_BYTES)
        call_hold_input(stream->request->call, true);
}

void stream_send_input(struct stream *stream, const void *bytes, size_t size)
{
    size_t sent = 0;
    do {
        size_t piece = MIN(size - sent, FRAME_DATA_MAX_BYTES);
        send_frame(stream, FRAME_INPUT, (const char *)bytes + sent, piece);
        sent += piece;
    } while (sent < size);
}

void stream_send_message(struct stream *stream, json_t *message)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(message);
    send_frame(stream, FRAME_MESSAGE, text, strlen(text));
}

static void on_host_drained(void *owner)
{
    call_hold_input(((struct stream *)owner)->request->call, false);
}

/* From the host */

/* Any other word could tell the client that a command which has run is safe to send again. */
static void take_error(struct stream *stream, const json_t *error)
{
    static const enum refusal allowed[] = {
        REFUSAL_NOT_FOUND,   REFUSAL_BAD_PATH,    REFUSAL_BAD_RANGE,    REFUSAL_NO_SPACE,
        REFUSAL_UNSUPPORTED, REFUSAL_NOT_RUNNING, REFUSAL_UNKNOWN_EXEC, REFUSAL_CONNECT_FAILED,
    };
    enum refusal given = refusal_from_word(field_text(error, "code"));
    enum refusal refusal = REFUSAL_COMMAND_FAILED;
    for (size_t i = 0; i < G_N_ELEMENTS(allowed); i++)
        refusal = given == allowed[i] ? given : refusal;
    if (refusal == REFUSAL_BAD_RANGE && json_object_get(error, "total")) {
        g_autofree char *range = g_strdup_printf("bytes */%lld", field_integer(error, "total"));
        call_add_header(stream->request->call, "Content-Range", range);
    }
    stream_fail(stream, refusal, field_text(error, "error"));
}

static void take_message(struct stream *stream, json_t *message, bool is_last)
{
    const struct stream_kind *kind = stream->order.kind;
    const char *type = field_text(message, "type");
    if (is_last && g_str_equal(type, "error")) {
        take_error(stream, message);
    } else if (is_last) {
        kind->ended(stream, message);
    } else if (!stream->has_started && g_str_equal(type, "started")) {
        stream->has_started = true;
        if (kind->started)
            kind->started(stream, message);
    } else if (stream->has_started && kind->message) {
        kind->message(stream, message);
    }
}

static void take_piece(struct stream *stream, const char **bytes, size_t *size)
{
    const struct stream_kind *kind = stream->order.kind;
    struct frame_piece piece;
    size_t offered = kind->piece_max_bytes ? MIN(*size, kind->piece_max_bytes) : *size;
    *size -= offered;
    enum frame_found found = frame_read(&stream->reader, bytes, &offered, &piece);
    *size += offered;

    if (found == FRAME_MALFORMED)
        stream_fail(stream, REFUSAL_COMMAND_FAILED, "the host's end of the stream is garbled");
    if (found != FRAME_FOUND)
        return;
    json_auto_t *message = piece.message;
    bool is_output = piece.kind == FRAME_STDOUT || piece.kind == FRAME_STDERR;
    if (message)
        take_message(stream, message, piece.kind == FRAME_LAST);
    else if (is_output && stream->has_started && kind->output)
        kind->output(stream, piece.kind, piece.bytes, piece.size);
}

static bool cut_if_revoked(struct stream *stream)
{
    if (!request_is_revoked(stream->request))
        return false;
    stream_fail(stream, REFUSAL_INVALID_TOKEN,
                "the stream was cut, perhaps with its work half done: its token has been revoked "
                "or has expired");
    return true;
}

/* A sandbox can send frames that cost far more than their size, so this stops for time too. */
static size_t on_host_bytes(void *owner, const char *bytes, size_t size)
{
    struct stream *stream = stream_ref(owner);
    size_t left = size;
    int64_t until_ms = monotonic_ms() + TURN_MS;
    stream->silent_ms = stream->patience_ms = 0;
    cut_if_revoked(stream);
    while (stream->host && left > 0) {
        take_piece(stream, &bytes, &left);
        stream->holds_host =
            stream->host && call_stream_backlog(stream->request->call) >= BACKLOG_HIGH_BYTES;
        if (stream->holds_host)
            call_hold_input(stream->host, true);
        if (stream->holds_host || monotonic_ms() >= until_ms)
            break;
    }
    size_t taken = stream->host ? size - left : size;
    stream_unref(stream);
    return taken;
}

static void on_host_gone(void *owner)
{
    cut(owner, "the connection to its host was lost");
}

/* The client */

static size_t on_client_bytes(void *owner, const char *bytes, size_t size)
{
    struct stream *stream = stream_ref(owner);
    if (!cut_if_revoked(stream) && !stream->is_ending)
        size = stream->order.kind->input(stream, bytes, size);
    stream_unref(stream);
    return size;
}

static void on_client_ended(void *owner)
{
    struct stream *stream = owner;
    if (!stream->is_ending)
        stream->order.kind->input_ended(stream);
}

static void on_client_drained(void *owner)
{
    struct stream *stream = owner;
    if (stream->is_ending) {
        call_stream_end(stream_close(stream)->call);
    } else if (stream->holds_host) {
        stream->holds_host = false;
        call_hold_input(stream->host, false);
    }
}

static void on_client_gone(void *owner)
{
    call_abort(stream_close(owner)->call);
}

/* Time, and the copy */

static void ping(struct stream *stream)
{
    stream->pinged_at_ms = monotonic_ms();
    if (call_stream_backlog(stream->host) == 0)
        send_frame(stream, FRAME_PING, NULL, 0);
    if (stream->is_replying && stream->order.kind->keep_alive &&
        call_stream_backlog(stream->request->call) == 0)
        stream->order.kind->keep_alive(stream);
}

/* Time is counted in ticks, and none while the client is the slow one. So neither a slow reader nor
 * a pause of this process is held against the host. */
static void on_tick(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct stream *stream = argument;
    const struct config *config = stream->services->config;
    if (cut_if_revoked(stream) || !stream->host)
        return;
    if (monotonic_ms() >= stream->pinged_at_ms + stream_ping_ms(config))
        ping(stream);
    if (stream->holds_host)
        return;
    stream->silent_ms += TICK_MS;
    stream->age_ms += TICK_MS;
    stream->patience_ms = MAX(stream->patience_ms, config->timing.lease_ttl_ms);
    if (stream->silent_ms > MAX(stream->patience_ms, SILENCE_MIN_MS))
        cut(stream, "its host has gone silent");
    else if (stream->order.within_ms && stream->age_ms > stream->order.within_ms)
        cut(stream, "no answer came in time");
}

static void on_copy_checked(void *caller, const struct answer *answer)
{
    struct stream *stream = caller;
    if (!stream->request)
        ; /* it has been closed meanwhile */
    else if (answer->refusal == REFUSAL_NOT_RUNNING && !stream->is_ending)
        stream_fail(stream, REFUSAL_NOT_RUNNING,
                    "the stream was cut: that copy of the sandbox has been lost or replaced");
    else
        watcher_wait(stream->copy_watcher, answer->from_store ? COPY_RETRY_MS : COPY_CHECK_MS);
    stream_unref(stream);
}

static void on_sandbox_changed(void *owner, enum wakening why)
{
    struct stream *stream = owner;
    if (why == WOKEN_TO_STOP && !stream->has_connected) {
        stream_fail(stream, REFUSAL_STOPPING, NULL);
    } else if (why == WOKEN_TO_STOP) {
        cut(stream, "this controller is shutting down");
    } else {
        json_t *item = request_sandbox_item(stream->request);
        json_object_update_new(item, json_pack("{s:s, s:I}", "command_id", stream->id,
                                               "fencing_token", (json_int_t)stream->fencing_token));
        store_submit(stream->services->store, OP_CHECK_COPY, item, on_copy_checked,
                     stream_ref(stream));
    }
}

void stream_watch_copy(struct stream *stream)
{
    watcher_wait(stream->copy_watcher, COPY_CHECK_MS);
}

/* Beginning */

struct stream *stream_new(struct request *request, struct stream_order order)
{
    struct services *services = request->services;
    struct stream *stream = g_rc_box_new(struct stream);
    *stream = (struct stream){
        .request = request,
        .services = services,
        .order = order,
        .state = g_malloc0(order.kind->state_bytes),
        .id = g_uuid_string_random(),
        .project = g_strdup(field_text(request->fields, "project")),
        .tick = event_new(services->streams->base, -1, EV_PERSIST, on_tick, stream),
        .reader = { FRAME_NEWS_MAX_BYTES },
    };
    census_add(services->streams, stream->id, stream->project, stream);
    stream->copy_watcher =
        watcher_new(services->changes, "sandbox", field_text(request->fields, "id"),
                    on_sandbox_changed, stream);
    call_watch(request->call, on_client_gone, stream);
    return stream;
}

void stream_connect(struct stream *stream, struct call *host)
{
    struct request *request = stream->request;
    stream->host = host;
    stream->has_connected = true;
    stream->pinged_at_ms = monotonic_ms();
    drop_command(stream);
    timer_start(stream->tick, TICK_MS);

    /* From here on it is bounded as a stream, and takes no place from requests that are short. */
    request_stop_counting(request);

    call_set_flow(host, (struct call_flow){ on_host_bytes, NULL, on_host_drained, stream });
    call_watch(host, on_host_gone, stream);
    call_switch_protocols(host, STREAM_PROTOCOL);
    bool takes_body = stream->order.kind->input_ended != NULL;
    call_set_flow(request->call,
                  (struct call_flow){ on_client_bytes, takes_body ? on_client_ended : NULL,
                                      on_client_drained, stream });
    if (cut_if_revoked(stream))
        return;
    if (stream->order.request)
        stream_send_message(stream, g_steal_pointer(&stream->order.request));
    if (stream->order.kind->connected)
        stream->order.kind->connected(stream);
}
