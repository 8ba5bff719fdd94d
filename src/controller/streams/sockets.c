/* The streams that run both ways, which a client reaches by WebSocket: an exec, an attachment to
 * one, and a forwarded port. docs/streams.md has the messages. */
#include <string.h>

#include "controller/api/route_fields.h"
#include "controller/streams/replies.h"
#include "controller/streams/routes.h"
#include "http/body.h"
#include "http/websocket.h"

enum {
    REQUEST_WITHIN_MS = 10000,
    REQUEST_MAX_BYTES = 256 << 10,
    CONTROL_MAX_BYTES = 1024,
    MESSAGE_MAX_BYTES = 64 << 10,
};

struct socket_state {
    struct websocket *websocket; /* NULL until the handshake has been answered */
    bool awaits_request, is_port, has_input_ended;
};

static struct socket_state *state_of(const struct stream *stream)
{
    return stream->state;
}

/* From the client */

static void reject(struct stream *stream, const char *words)
{
    stream_fail(stream, REFUSAL_BAD_MESSAGE, words);
}

static void send_request(struct stream *stream, json_t *request)
{
    struct socket_state *state = state_of(stream);
    state->awaits_request = false;
    websocket_limit_text(state->websocket, CONTROL_MAX_BYTES);
    stream->order.within_ms = 0;
    json_object_update_new(request,
                           json_pack("{s:s, s:o}", "type", "exec", "exec_id", new_exec_id()));
    stream_send_message(stream, request);
}

static void end_input(struct stream *stream)
{
    if (!state_of(stream)->has_input_ended)
        stream_send_input(stream, "", 0);
    state_of(stream)->has_input_ended = state_of(stream)->is_port;
}

static void send_control(struct stream *stream, json_t *control)
{
    const char *type = field_text(control, "type");
    if (g_str_equal(type, "stdin_end"))
        end_input(stream);
    else if (g_str_equal(type, "signal") && !field_text(control, "signal"))
        reject(stream, "a message of type signal needs a signal");
    else if (g_str_equal(type, "resize") &&
             !(field_integer(control, "rows") && field_integer(control, "cols")))
        reject(stream, "a message of type resize needs rows and cols");
    else
        stream_send_message(stream, json_incref(control));
}

static void on_text(void *owner, const char *text, size_t size)
{
    struct stream *stream = owner;
    const struct socket_state *state = state_of(stream);
    g_autofree char *problem = NULL;
    json_auto_t *given = state->is_port ? NULL : body_parse(text, size, &problem);
    json_auto_t *checked = json_object();
    if (given)
        problem = fields_check(state->awaits_request ? socket_exec_fields : control_fields, given,
                               false, checked, NULL);
    if (state->is_port)
        reject(stream, "a forwarded port takes only binary messages");
    else if (problem)
        reject(stream, problem);
    else if (state->awaits_request)
        send_request(stream, json_incref(checked));
    else
        send_control(stream, checked);
}

static void on_binary(void *owner, const char *bytes, size_t size, bool is_first)
{
    struct stream *stream = owner;
    const struct socket_state *state = state_of(stream);
    size_t channel_bytes = is_first && !state->is_port;
    if (state->awaits_request)
        reject(stream, "the first message must be text: the exec's request, in JSON");
    else if (channel_bytes && (size == 0 || bytes[0] != FRAME_INPUT))
        reject(stream, "a binary message must start with the byte 0, for standard input");
    else if (state->has_input_ended)
        reject(stream, "nothing may follow the empty message that ends the input");
    else if (size > channel_bytes)
        stream_send_input(stream, bytes + channel_bytes, size - channel_bytes);
    else if (state->is_port)
        end_input(stream);
}

static void on_closed(void *owner, const char *problem)
{
    struct stream *stream = owner;
    if (problem) {
        reject(stream, problem);
        return;
    }
    if (state_of(stream)->is_port)
        end_input(stream);
    stream_finish(stream);
}

static size_t take_input(struct stream *stream, const char *bytes, size_t size)
{
    return websocket_take(state_of(stream)->websocket, bytes, size);
}

/* To the client */

static void accept_socket(struct stream *stream)
{
    struct socket_state *state = state_of(stream);
    state->websocket =
        websocket_accept(stream->request->call, "tenure",
                         (struct websocket_events){ on_text, on_binary, on_closed, stream });
    websocket_limit_text(state->websocket, CONTROL_MAX_BYTES);
    stream->is_replying = true;
    stream->order.within_ms = 0;
}

static void await_request(struct stream *stream)
{
    accept_socket(stream);
    state_of(stream)->awaits_request = true;
    websocket_limit_text(state_of(stream)->websocket, REQUEST_MAX_BYTES);
    stream->order.within_ms = REQUEST_WITHIN_MS;
}

static void open_port(struct stream *stream, const json_t *message)
{
    (void)message;
    state_of(stream)->is_port = true;
    accept_socket(stream);
}

static void tell_of_exec(struct stream *stream, const json_t *message)
{
    if (!stream->is_replying)
        accept_socket(stream);
    json_t *record = exec_record(message);
    json_object_set(record, "type", json_object_get(message, "type"));
    websocket_send_json(state_of(stream)->websocket, record);
}

static void send_output(struct stream *stream, enum frame_kind kind, const char *bytes, size_t size)
{
    static char message[1 + MESSAGE_MAX_BYTES];
    const struct socket_state *state = state_of(stream);
    if (state->is_port) {
        websocket_send_binary(state->websocket, bytes, size);
    } else if (size > 0) {
        message[0] = (char)kind;
        memcpy(message + 1, bytes, size);
        websocket_send_binary(state->websocket, message, 1 + size);
    }
}

static void close_socket(struct stream *stream, json_t *last)
{
    if (stream->is_replying && !state_of(stream)->is_port)
        tell_of_exec(stream, last);
    if (stream->is_replying)
        websocket_send_close(state_of(stream)->websocket, WEBSOCKET_NORMAL);
    end_body(stream, last);
}

static void tell_error(struct stream *stream, const char *code, const char *words)
{
    websocket_send_json(state_of(stream)->websocket, frame_error(code, "%s", words));
    websocket_send_close(state_of(stream)->websocket, WEBSOCKET_FAILED);
}

static void keep_alive(struct stream *stream)
{
    websocket_ping(state_of(stream)->websocket);
}

static void clear(struct stream *stream)
{
    g_clear_pointer(&state_of(stream)->websocket, websocket_free);
}

/* Opening */

#define SOCKET_KIND                                                                              \
    .state_bytes = sizeof(struct socket_state), .piece_max_bytes = MESSAGE_MAX_BYTES,            \
    .output = send_output, .ended = close_socket, .input = take_input, .tell_error = tell_error, \
    .keep_alive = keep_alive, .clear = clear

/* A browser lets any page open a WebSocket to any site, and leaves it to the server to look. */
static void open_socket(struct request *request, const struct stream_kind *kind, const char *type)
{
    static const char *const passed[] = { "exec_id", "port", NULL };
    struct call *call = request->call;
    if (!websocket_is_asked_for(call)) {
        call_add_header(call, "Upgrade", "websocket");
        call_add_header(call, "Sec-WebSocket-Version", "13");
        request_refuse(request, REFUSAL_UPGRADE_REQUIRED);
    } else if (call_is_cross_origin(call) && !request_has_allowed_origin(request)) {
        call_fail(call, 403, "forged_request",
                  "a page at %.256s may not open a stream here, unless the controller's "
                  "--allow-origin names it",
                  call_header(call, "Origin"));
    } else {
        json_t *message = type ? message_from_fields(type, request->fields, passed) : NULL;
        stream_open(request, (struct stream_order){ kind, NULL, message, ANSWER_WITHIN_MS });
    }
}

void handle_exec_socket(struct request *request)
{
    static const struct stream_kind kind = { SOCKET_KIND, .connected = await_request,
                                             .started = tell_of_exec };
    open_socket(request, &kind, NULL);
}

void handle_attach(struct request *request)
{
    static const struct stream_kind kind = { SOCKET_KIND, .started = tell_of_exec };
    open_socket(request, &kind, "attach");
}

void handle_forward(struct request *request)
{
    static const struct stream_kind kind = { SOCKET_KIND, .started = open_port };
    open_socket(request, &kind, "forward");
}
