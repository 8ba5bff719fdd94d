/* What a sandbox and a client can say on each route that is a stream. Whatever they do, the client
 * gets one well-formed reply.
 *
 * The first byte chooses the route, and the rest of that line is the Range and the Last-Event-ID.
 * Each further line is one frame or WebSocket message, of the kind that its first letter says. */
#include <string.h>

#include "controller/background/changes.h"
#include "controller/streams/census.h"
#include "controller/streams/routes.h"
#include "controller/streams/stream.h"
#include "fuzz.h"

enum { SHORT_MESSAGE_MAX_BYTES = 125 };

/* Stands in for http/call.c, and holds its caller to http/call.h. */
struct call {
    const char *header;
    bool has_begun, is_finished, has_switched;
    int64_t owed_bytes; /* -1 if no length was given */
    struct call_flow flow;
    void (*gone)(void *argument);
    void *argument;
};

static struct call client, host;

static void begin(struct call *call, int64_t length)
{
    g_assert(!call->has_begun && !call->is_finished);
    call->has_begun = true;
    call->owed_bytes = length;
}

void call_abort(struct call *call)
{
    g_assert(!call->is_finished);
    call->is_finished = true;
}

void call_stream_end(struct call *call)
{
    g_assert(call->has_begun && call->owed_bytes <= 0);
    call_abort(call);
}

void call_reply(struct call *call, int status, G_GNUC_UNUSED const char *content_type,
                G_GNUC_UNUSED const void *body, G_GNUC_UNUSED size_t size)
{
    g_assert(status >= 200);
    begin(call, 0);
    call_stream_end(call);
}

void call_reply_json(struct call *call, int status, json_t *body)
{
    g_assert(json_is_object(body));
    json_decref(body);
    call_reply(call, status, NULL, NULL, 0);
}

void call_fail(struct call *call, int status, const char *code, const char *format, ...)
{
    g_assert(*code && *format);
    call_reply(call, status, NULL, NULL, 0);
}

void call_add_header(struct call *call, G_GNUC_UNUSED const char *name, const char *value)
{
    g_assert(!call->is_finished && !strpbrk(value, "\r\n"));
}

void call_body_start(struct call *call, G_GNUC_UNUSED int status,
                     G_GNUC_UNUSED const char *content_type, int64_t length)
{
    begin(call, length);
}

void call_stream_start(struct call *call)
{
    begin(call, -1);
}

void call_switch_protocols(struct call *call, G_GNUC_UNUSED const char *protocol)
{
    begin(call, -1);
    call->has_switched = true;
}

void call_send(struct call *call, G_GNUC_UNUSED const void *bytes, size_t size)
{
    g_assert(call->has_begun && !call->is_finished);
    if (call->owed_bytes >= 0)
        g_assert((call->owed_bytes -= (int64_t)size) >= 0);
}

void call_stream_send(struct call *call, G_GNUC_UNUSED const char *id,
                      G_GNUC_UNUSED const char *name, const char *data)
{
    json_auto_t *event = json_loads(data, 0, NULL);
    g_assert(json_is_object(event) && !strpbrk(data, "\r\n"));
    call_send(call, data, strlen(data));
}

const char *call_header(const struct call *call, const char *name)
{
    static const char *const fixed[][2] = { { "Accept", "text/event-stream" },
                                            { "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==" },
                                            { "Sec-WebSocket-Version", "13" },
                                            { "If-Range", NULL } };
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (g_str_equal(name, fixed[i][0]))
            return fixed[i][1];
    }
    return call->header;
}

void call_watch(struct call *call, void (*gone)(void *argument), void *argument)
{
    call->gone = gone;
    call->argument = argument;
}

void call_set_flow(struct call *call, struct call_flow flow)
{
    call->flow = flow;
}

const void *call_body(G_GNUC_UNUSED struct call *call, size_t *size)
{
    *size = 0;
    return "";
}

bool call_is_whole(G_GNUC_UNUSED const struct call *call)
{
    return true;
}

bool call_is_cross_origin(G_GNUC_UNUSED const struct call *call)
{
    return false;
}

bool call_wants_protocol(G_GNUC_UNUSED const struct call *call, G_GNUC_UNUSED const char *protocol)
{
    return true;
}

size_t call_stream_backlog(G_GNUC_UNUSED const struct call *call)
{
    return 0;
}

void call_hold_input(struct call *call, G_GNUC_UNUSED bool held)
{
    g_assert(!call->is_finished);
}

/* These stand in for the database: the host connects at once, and its copy never changes. */

void stream_open(struct request *request, struct stream_order order)
{
    stream_connect(stream_new(request, order), &host);
}

struct watcher *watcher_new(G_GNUC_UNUSED struct changes *changes, G_GNUC_UNUSED const char *topic,
                            G_GNUC_UNUSED const char *id, G_GNUC_UNUSED woken_fn *woken,
                            G_GNUC_UNUSED void *owner)
{
    return NULL;
}

static void give(struct call *call, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size && !call->is_finished;)
        at += call->flow.received(call->flow.owner, bytes + at, size - at);
}

static void say_line(char letter, const char *bytes, size_t size)
{
    static const char kinds[] = "ioemlp"; /* as enum frame_kind has them */
    const char *kind = letter ? strchr(kinds, letter) : NULL;
    if (kind) {
        uint8_t header[FRAME_HEADER_BYTES];
        frame_put_header(header, (enum frame_kind)(kind - kinds), size);
        give(&host, (const char *)header, sizeof header);
        give(&host, bytes, size);
    } else if (client.has_switched && size <= SHORT_MESSAGE_MAX_BYTES) {
        const uint8_t header[] = { letter == 't' ? 0x81 : 0x82, 0x80 | size, 0, 0, 0, 0 };
        give(&client, (const char *)header, sizeof header);
        give(&client, bytes, size);
    }
}

static const struct {
    void (*handle)(struct request *request);
    const char *fields;
} streams[] = {
    { handle_exec, "{\"encoding\": \"text\"}" },
    { handle_exec, "{\"encoding\": \"text\", \"detach\": true}" },
    { handle_exec_stream, "{\"encoding\": \"text\"}" },
    { handle_read_exec, "{\"encoding\": \"base64\"}" },
    { handle_exec_socket, "{}" },
    { handle_attach, "{}" },
    { handle_forward, "{}" },
    { handle_put_file, "{}" },
    { handle_get_file, "{}" },
    { handle_get_file, "{\"format\": \"tar\"}" },
    { handle_stat, "{}" },
    { handle_remove_file, "{}" },
    { handle_stats, "{}" },
    { handle_logs, "{}" },
    { handle_logs, "{\"offset\": 1}" },
    { handle_logs, "{\"follow\": true}" },
};

static const char *line_end(const char *at, const char *end)
{
    const char *found = memchr(at, '\n', (size_t)(end - at));
    return found ? found : end;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config config;
    static struct counters counters;
    static struct services services = { .config = &config, .counters = &counters };
    if (!services.streams)
        services.streams = census_new(event_base_new());
    if (size == 0)
        return 0;

    const char *end = (const char *)data + size, *at = line_end((const char *)data + 1, end);
    g_autofree char *header = fuzz_text(data + 1, (size_t)(at - (const char *)data) - 1);
    size_t route = *data % G_N_ELEMENTS(streams);
    json_auto_t *fields = json_loads(streams[route].fields, 0, NULL);
    json_object_set_new(fields, "id", json_string("a"));
    struct principal principal = { 0 };
    struct request request = { &services, &client, .principal = &principal, .fields = fields };
    client = (struct call){ header };
    host = (struct call){ 0 };

    streams[route].handle(&request);
    while (end - at > 1 && !client.is_finished) {
        const char *line = at + 1;
        at = line_end(line + 1, end);
        say_line(*line, line + 1, (size_t)(at - line) - 1);
    }
    if (!client.is_finished)
        host.gone(host.argument);
    g_assert(client.is_finished && host.is_finished == host.has_begun);
    g_assert(census_count(services.streams) == 0 && services.command_bytes == 0);
    return 0;
}
