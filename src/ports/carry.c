#include "ports/carry.h"

#include "base/timer.h"
#include "shim/protocol.h"
#include "stream/frame.h"

#include <errno.h>
#include <sys/socket.h>

enum { BUFFER_BYTES = 16 << 10, STEPS_IN_A_TURN = 32, IDLE_AFTER_OUTPUT_MS = 5000 };

enum treatment { AS_THEY_ARE, INTO_FRAMES, OUT_OF_FRAMES };
enum flow_state { FLOW_MOVED, FLOW_AWAITS_INPUT, FLOW_AWAITS_ROOM, FLOW_OVER, FLOW_FAILED };

struct flow {
    struct carriage *carriage;
    int from, to;
    enum treatment treatment;
    struct event *readable, *writable;
    const char *unparsed, *unsent; /* both in the buffer */
    size_t unparsed_bytes, unsent_bytes;
    bool has_all, is_over;
    struct frame_reader reader;
    char buffer[FRAME_HEADER_BYTES + BUFFER_BYTES];
};

struct carriage {
    int client;
    struct port_line line;
    struct flow in, out;
    void (*over)(void *caller);
    void *caller;
};

void reset_connection(int *fd)
{
    setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){ true }, sizeof(struct linger));
    close_fd(fd);
}

static enum flow_state send_some(struct flow *flow)
{
    ssize_t sent = send(flow->to, flow->unsent, flow->unsent_bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return FLOW_AWAITS_ROOM;
    if (sent < 0) /* a server that takes no more may still have answered */
        return flow == &flow->carriage->in ? FLOW_OVER : FLOW_FAILED;
    flow->unsent += sent;
    flow->unsent_bytes -= (size_t)sent;
    return FLOW_MOVED;
}

/* The helper's last frame comes once it has also delivered all its input. */
static enum flow_state parse_some(struct flow *flow)
{
    struct frame_piece piece = { 0 };
    enum frame_found found =
        frame_read(&flow->reader, &flow->unparsed, &flow->unparsed_bytes, &piece);
    json_decref(piece.message);
    if (found != FRAME_FOUND)
        return found == FRAME_MALFORMED ? FLOW_FAILED : FLOW_MOVED;
    if (piece.kind == FRAME_LAST)
        return flow->has_all ? FLOW_OVER : FLOW_FAILED;
    if (piece.kind != FRAME_STDOUT)
        return FLOW_MOVED;
    flow->unsent = piece.bytes;
    flow->unsent_bytes = piece.size;
    flow->has_all = piece.size == 0;
    if (flow->has_all)
        shutdown(flow->to, SHUT_WR);
    return FLOW_MOVED;
}

static enum flow_state receive_some(struct flow *flow)
{
    char *data = flow->buffer + FRAME_HEADER_BYTES;
    ssize_t got = recv(flow->from, data, BUFFER_BYTES, MSG_DONTWAIT);
    if (got < 0)
        return errno == EAGAIN ? FLOW_AWAITS_INPUT : FLOW_FAILED;
    if (flow->treatment == OUT_OF_FRAMES) {
        flow->unparsed = data;
        flow->unparsed_bytes = (size_t)got;
        return got ? FLOW_MOVED : flow->has_all ? FLOW_OVER : FLOW_FAILED;
    }
    size_t header_bytes = flow->treatment == INTO_FRAMES ? FRAME_HEADER_BYTES : 0;
    frame_put_header((uint8_t *)flow->buffer, FRAME_INPUT, (size_t)got);
    flow->unsent = data - header_bytes;
    flow->unsent_bytes = header_bytes + (size_t)got;
    flow->has_all = got == 0;
    if (flow->has_all && flow->treatment == AS_THEY_ARE)
        shutdown(flow->to, SHUT_WR);
    return FLOW_MOVED;
}

static enum flow_state step(struct flow *flow)
{
    if (flow->unsent_bytes)
        return send_some(flow);
    if (flow->unparsed_bytes)
        return parse_some(flow);
    return flow->has_all && flow->treatment != OUT_OF_FRAMES ? FLOW_OVER : receive_some(flow);
}

static void flow_clear(struct flow *flow)
{
    event_free(flow->readable);
    event_free(flow->writable);
    frame_reader_clear(&flow->reader);
}

static void finish(struct carriage *carriage, bool failed)
{
    flow_clear(&carriage->in);
    flow_clear(&carriage->out);
    if (failed) {
        reset_connection(&carriage->client);
        reset_connection(&carriage->line.fd);
    }
    close_fd(&carriage->client);
    line_close(&carriage->line);
    carriage->over(carriage->caller);
    g_free(carriage);
}

static void on_ready(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    struct flow *flow = context;
    struct carriage *carriage = flow->carriage;
    if (events == EV_TIMEOUT) { /* the output was whole, but the input has not ended */
        reset_connection(&carriage->line.fd);
        finish(carriage, false);
        return;
    }
    enum flow_state state = FLOW_MOVED;
    for (int steps = 0; state == FLOW_MOVED && steps < STEPS_IN_A_TURN; steps++)
        state = step(flow);

    flow->is_over = state == FLOW_OVER;
    if (state == FLOW_FAILED || (carriage->in.is_over && carriage->out.is_over)) {
        finish(carriage, state == FLOW_FAILED);
        return;
    }
    if (!flow->is_over)
        event_add(state == FLOW_AWAITS_INPUT ? flow->readable : flow->writable, NULL);
    if (carriage->out.has_all && event_pending(carriage->in.readable, EV_READ, NULL))
        timer_start(carriage->in.readable, IDLE_AFTER_OUTPUT_MS);
}

static void flow_start(struct event_base *base, struct flow *flow, int from, int to,
                       enum treatment treatment)
{
    flow->from = from;
    flow->to = to;
    flow->treatment = treatment;
    flow->reader.message_max_bytes = FRAME_NEWS_MAX_BYTES;
    flow->readable = event_new(base, from, EV_READ, on_ready, flow);
    flow->writable = event_new(base, to, EV_WRITE, on_ready, flow);
    event_add(flow->readable, NULL);
}

void carry(struct event_base *base, int client, struct port_line line, void (*over)(void *caller),
           void *caller)
{
    struct carriage *carriage = g_new(struct carriage, 1);
    *carriage = (struct carriage){ client, line, { carriage }, { carriage }, over, caller };
    bool framed = line.shim >= 0;
    flow_start(base, &carriage->in, client, line.fd, framed ? INTO_FRAMES : AS_THEY_ARE);
    flow_start(base, &carriage->out, line.fd, client, framed ? OUT_OF_FRAMES : AS_THEY_ARE);
}
