#include "http/connection.h"

#include <event2/buffer.h>

#include "base/clock.h"
#include "base/timer.h"
#include "http/limits.h"
#include "http/record.h"
#include "http/wire.h"

enum {
    /* evhttp checks its own limits only while it parses, and never on a chunk's size line. */
    MAX_INPUT_BYTES = HTTP_MAX_BODY_BYTES + 2 * HTTP_MAX_HEADER_BYTES,
    /* evhttp takes a header line in two pieces, and makes three allocations for it. */
    PIECE_OVERHEAD_BYTES = 64,
};

static void set_rank(struct connection *connection, enum rank rank)
{
    GQueue *ranks = connection->pool->ranks;

    g_queue_unlink(&ranks[connection->rank], &connection->link);
    g_queue_push_tail_link(&ranks[rank], &connection->link);
    connection->rank = rank;
}

/* A timer that is set for sooner is left alone: it costs less to wake early than to move it. */
static void wake_within(struct connection *connection, int64_t delay_ms)
{
    int64_t at_ms = monotonic_ms() + delay_ms;

    if (connection->wake_at_ms && connection->wake_at_ms <= at_ms)
        return;
    connection->wake_at_ms = at_ms;
    timer_start(connection->timer, delay_ms);
}

/* Before any further I/O on this connection. */
static void wake_now(struct connection *connection)
{
    event_active(connection->timer, EV_TIMEOUT, 0);
}

static int64_t allowance_ms(const struct connection *connection)
{
    int64_t moved_bytes = (int64_t)MIN(connection->moved_bytes, HTTP_MAX_BODY_BYTES);

    if (connection->phase == PHASE_IDLE)
        return connection->pool->idle_ms;
    if (connection->phase == PHASE_REFUSED)
        return HTTP_LINGER_MS;
    return HTTP_TRANSFER_DEADLINE_MS + moved_bytes * 1000 / HTTP_SLOWEST_BYTES_PER_SECOND;
}

static void enter(struct connection *connection, enum phase phase)
{
    if (connection->phase == PHASE_DROPPED)
        return;
    connection->phase = phase;
    connection->phase_began_ms = monotonic_ms();
    connection->moved_bytes = 0;
    if (phase != PHASE_HANDLING)
        wake_within(connection, allowance_ms(connection));
    enum rank rank = phase == PHASE_IDLE ? RANK_IDLE : RANK_BUSY;
    if (connection->rank != RANK_UNTRUSTED && connection->rank != rank)
        set_rank(connection, rank);
}

static size_t input_bytes(const struct connection *connection)
{
    return evbuffer_get_length(bufferevent_get_input(connection->wire));
}

static void recount(struct connection *connection)
{
    struct pool *pool = connection->pool;
    size_t before = connection->buffered_bytes;
    size_t now = 0;

    if (connection->phase != PHASE_DROPPED)
        now = connection->parsed_bytes + input_bytes(connection) +
              evbuffer_get_length(connection_output(connection));
    connection->buffered_bytes = now;
    pool->buffered_bytes = pool->buffered_bytes - before + now;
    if (now > before && now > HTTP_SMALL_BYTES && pool->buffered_bytes > HTTP_BUFFER_BUDGET_BYTES)
        event_active(pool->over_budget, EV_TIMEOUT, 0);
}

void connection_refuse(struct connection *connection, int status)
{
    enter(connection, PHASE_REFUSED);
    wire_refuse(connection->wire, connection->session, status);
}

static void set_priority(struct connection *connection, bool urgent)
{
    int priority = urgent ? 0 : event_base_get_npriorities(connection->pool->base) / 2;

    wire_set_priority(connection->wire, priority);
    if (connection->keeper.event)
        event_priority_set(connection->keeper.event, priority);
}

static void on_input(G_GNUC_UNUSED struct evbuffer *input, const struct evbuffer_cb_info *change,
                     void *argument)
{
    struct connection *connection = argument;

    if (connection->phase == PHASE_IDLE)
        enter(connection, PHASE_READING);
    if (connection->phase == PHASE_READING) {
        connection->moved_bytes += change->n_added;
        if (change->n_deleted > 0)
            connection->parsed_bytes += change->n_deleted + PIECE_OVERHEAD_BYTES;
    }
    /* Only what could be a renewal keeps its precedence. */
    if (connection->phase == PHASE_REFUSED || connection->moved_bytes > HTTP_SMALL_BYTES)
        set_priority(connection, false);
    /* A read watermark would do this too, but reaching one inside a request spins the loop. */
    if (input_bytes(connection) > MAX_INPUT_BYTES)
        connection_drop(connection);
    recount(connection);
}

static void on_output(G_GNUC_UNUSED struct evbuffer *output, const struct evbuffer_cb_info *change,
                      void *argument)
{
    struct connection *connection = argument;

    if (connection->phase == PHASE_WRITING)
        connection->moved_bytes += change->n_deleted;
    /* evhttp is answering by itself, perhaps with a page of HTML. */
    if (connection->phase == PHASE_READING && change->n_added > 0)
        wake_now(connection);
    recount(connection);
}

void connection_discard(struct connection *connection)
{
    struct pool *pool = connection->pool;

    pool->buffered_bytes -= connection->buffered_bytes;
    g_queue_unlink(&pool->ranks[connection->rank], &connection->link);
    g_hash_table_remove(pool->by_wire, connection->wire);
    evbuffer_remove_cb(bufferevent_get_input(connection->wire), on_input, connection);
    evbuffer_remove_cb(bufferevent_get_output(connection->wire), on_output, connection);
    bufferevent_decref(connection->wire);
    poll_keeper_clear(&connection->keeper);
    event_free(connection->timer);
    g_free(connection);
}

static void on_closed(G_GNUC_UNUSED struct evhttp_connection *owner, void *argument)
{
    struct connection *connection = argument;
    struct turn *turn = connection->turn;

    wire_say_goodbye(connection->session);
    connection_discard(connection);
    if (turn) {
        turn->connection = NULL;
        turn->closed(turn);
    }
}

static void check_deadline(struct connection *connection)
{
    int64_t left_ms = connection->phase_began_ms + allowance_ms(connection) - monotonic_ms();
    bool reading = connection->phase == PHASE_READING;
    int page = reading ? wire_error_page(connection->wire) : 0;

    if (page)
        connection_refuse(connection, page);
    else if (left_ms > 0)
        wake_within(connection, left_ms);
    else if (reading)
        connection_refuse(connection, 408);
    else
        connection_drop(connection);
}

static void on_timer(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct connection *connection = argument;
    struct evhttp_connection *owner = wire_owner(connection->wire);

    connection->wake_at_ms = 0;
    if (!owner) {
        connection_discard(connection);
        return;
    }
    /* evhttp has no accept hook, so the first wake is the first chance to ask for this. */
    evhttp_connection_set_closecb(owner, on_closed, connection);
    if (connection->phase == PHASE_ACCEPTED)
        enter(connection, PHASE_IDLE);
    else if (connection->phase == PHASE_DROPPED)
        wire_break(connection->wire);
    else if (connection->phase != PHASE_HANDLING)
        check_deadline(connection);
}

static void on_reply_sent(G_GNUC_UNUSED struct evhttp_request *request, void *argument)
{
    struct connection *connection = argument;

    enter(connection, input_bytes(connection) > 0 ? PHASE_READING : PHASE_IDLE);
    poll_keeper_arm(&connection->keeper, connection->pool->base,
                    bufferevent_getfd(connection->wire));
}

void connection_open(struct pool *pool, struct bufferevent *wire, SSL *session)
{
    struct connection *connection = g_new(struct connection, 1);

    *connection = (struct connection){
        .pool = pool,
        .wire = wire,
        .session = session,
        .timer = evtimer_new(pool->base, on_timer, connection),
        .link.data = connection,
        .accepted_ms = monotonic_ms(),
    };
    event_priority_set(connection->timer, 0); /* even urgent I/O must not overtake it */
    bufferevent_incref(wire);
    evbuffer_add_cb(bufferevent_get_input(wire), on_input, connection);
    evbuffer_add_cb(bufferevent_get_output(wire), on_output, connection);
    g_hash_table_insert(pool->by_wire, wire, connection);
    g_queue_push_tail_link(&pool->ranks[RANK_UNTRUSTED], &connection->link);
    wake_now(connection);
}

/* The probe is an event of ordinary priority. For as long as it has not run, all such are waiting.
 */
bool connections_take_turns(struct pool *pool)
{
    if (!pool->probed_at_ms) {
        pool->probed_at_ms = monotonic_ms();
        event_active(pool->probe, EV_TIMEOUT, 0);
    }
    return monotonic_ms() - pool->probed_at_ms < HTTP_OVERTAKEN_MS;
}

void turn_begin(struct turn *turn, struct pool *pool, struct evhttp_request *request,
                void (*closed)(struct turn *turn))
{
    struct evhttp_connection *owner = evhttp_request_get_connection(request);
    struct bufferevent *wire = evhttp_connection_get_bufferevent(owner);
    struct connection *connection = g_hash_table_lookup(pool->by_wire, wire);

    *turn = (struct turn){ pool, connection, connection->parsed_bytes, closed };
    connection->turn = turn;
    connection->parsed_bytes = 0;
    recount(connection);
    pool->buffered_bytes += turn->request_bytes;
    wire_mute(wire);
    enter(connection, PHASE_HANDLING);
}

void turn_end(struct turn *turn, struct evhttp_request *request)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(request);

    turn->pool->buffered_bytes -= turn->request_bytes;
    if (!turn->connection)
        return;
    /* evhttp would keep the body for as long as the client takes to read the reply. */
    evbuffer_drain(body, evbuffer_get_length(body));
    evhttp_request_set_on_complete_cb(request, on_reply_sent, turn->connection);
    turn->connection->turn = NULL;
    set_priority(turn->connection, turn->urgent && connections_take_turns(turn->pool));
    enter(turn->connection, PHASE_WRITING);
}

void connection_trust(struct connection *connection)
{
    if (connection->rank == RANK_UNTRUSTED)
        set_rank(connection, RANK_BUSY);
}

void connection_notice_hangup(struct connection *connection)
{
    bufferevent_enable(connection->wire, EV_READ);
}

struct evbuffer *connection_output(const struct connection *connection)
{
    return bufferevent_get_output(connection->wire);
}

void connection_send_soon(struct connection *connection)
{
    wire_send_soon(connection->wire, connection->session);
}

void connection_drop(struct connection *connection)
{
    connection->phase = PHASE_DROPPED;
    set_rank(connection, RANK_DROPPED);
    recount(connection);
    bufferevent_disable(connection->wire, EV_READ);
    wake_now(connection);
}
