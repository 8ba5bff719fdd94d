#include "http/connection.h"

#include <event2/buffer.h>
#include <netdb.h>
#include <string.h>

#include "base/clock.h"
#include "base/timer.h"
#include "http/limits.h"
#include "http/record.h"
#include "http/replies.h"

#define CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

enum {
    MAX_WAITING_BYTES = HTTP_MAX_BODY_BYTES + 2 * HTTP_MAX_HEADER_BYTES,
    RESET_CHECK_MAX_MS = 1000,
};

/* Deadlines, ranks and memory */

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

static bool has_deadline(enum phase phase)
{
    return phase != PHASE_HANDLING && phase != PHASE_UPLOADING && phase != PHASE_SWITCHED;
}

static int64_t allowance_ms(const struct connection *connection)
{
    uint64_t moved_bytes = connection->phase == PHASE_WRITING
                               ? connection->wire.sent_bytes - connection->sent_before
                               : connection->read_bytes;

    if (connection->phase == PHASE_IDLE)
        return connection->pool->idle_ms;
    if (connection->phase == PHASE_CLOSING)
        return HTTP_LINGER_MS;
    return HTTP_TRANSFER_DEADLINE_MS +
           (int64_t)MIN(moved_bytes, HTTP_MAX_BODY_BYTES) * 1000 / HTTP_SLOWEST_BYTES_PER_SECOND;
}

static void enter(struct connection *connection, enum phase phase)
{
    if (connection->phase == PHASE_DROPPED)
        return;
    connection->phase = phase;
    connection->phase_began_ms = monotonic_ms();
    connection->read_bytes = 0;
    connection->sent_before = connection->wire.sent_bytes;
    if (!has_deadline(phase))
        return;
    if (connection->has_switched)
        connection->undelivered_bytes = wire_undelivered(&connection->wire);
    wake_within(connection, allowance_ms(connection));
    enum rank rank = phase == PHASE_IDLE ? RANK_IDLE : RANK_BUSY;
    if (connection->rank != RANK_UNTRUSTED && connection->rank != rank)
        set_rank(connection, rank);
}

static size_t waiting_bytes(const struct connection *connection)
{
    return connection->waiting ? evbuffer_get_length(connection->waiting) : 0;
}

static void recount(struct connection *connection)
{
    struct pool *pool = connection->pool;
    size_t before = connection->buffered_bytes;
    size_t now = 0;

    if (connection->rank != RANK_DROPPED)
        now = message_bytes(&connection->parser.message) + waiting_bytes(connection);
    if (connection->rank < RANK_FLOWING)
        now += connection_backlog(connection);
    connection->buffered_bytes = now;
    pool->buffered_bytes = pool->buffered_bytes - before + now;
    if (now > before && now > HTTP_SMALL_BYTES && pool->buffered_bytes > HTTP_BUFFER_BUDGET_BYTES)
        event_active(pool->over_budget, EV_TIMEOUT, 0);
}

static void set_priority(struct connection *connection, bool urgent)
{
    wire_set_priority(&connection->wire,
                      urgent ? 0 : event_base_get_npriorities(connection->pool->base) / 2);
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

void connection_trust(struct connection *connection)
{
    if (connection->rank == RANK_UNTRUSTED)
        set_rank(connection, RANK_BUSY);
}

uint32_t connection_peer_hash(const struct connection *connection)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    char host[NI_MAXHOST] = "";

    if (getpeername(connection->wire.fd, (struct sockaddr *)&peer, &size) == 0)
        getnameinfo((struct sockaddr *)&peer, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    return g_str_hash(host);
}

/* A stream may last for days and is the last to be shed, so it may keep little. */
static void drop_if_too_far_ahead(struct connection *connection)
{
    bool flows = connection->rank == RANK_FLOWING;

    if (waiting_bytes(connection) > (flows ? HTTP_MAX_BEHIND_STREAM_BYTES : MAX_WAITING_BYTES))
        connection_drop(connection);
}

void connection_flow(struct connection *connection)
{
    if (connection->rank >= RANK_FLOWING)
        return;
    set_rank(connection, RANK_FLOWING);
    set_priority(connection, false);
    wire_keep_alive(&connection->wire);
    drop_if_too_far_ahead(connection);
}

/* Closing */

static void part_from_turn(struct connection *connection)
{
    struct turn *turn = g_steal_pointer(&connection->turn);

    if (turn) {
        turn->connection = NULL;
        turn->closed(turn);
    }
}

void connection_discard(struct connection *connection)
{
    struct pool *pool = connection->pool;

    pool->buffered_bytes -= connection->buffered_bytes;
    g_queue_unlink(&pool->ranks[connection->rank], &connection->link);
    part_from_turn(connection);
    wire_close(&connection->wire);
    message_clear(&connection->parser.message);
    g_clear_pointer(&connection->waiting, evbuffer_free);
    event_free(connection->timer);
    g_free(connection);
}

void connection_drop(struct connection *connection)
{
    connection->phase = PHASE_DROPPED;
    set_rank(connection, RANK_DROPPED);
    recount(connection);
    wire_want_input(&connection->wire, false);
    event_active(connection->timer, EV_TIMEOUT, 0);
}

void connection_reset(struct connection *connection)
{
    wire_reset_on_close(&connection->wire);
    connection_drop(connection);
}

/* The turn is told from the loop, since its handler may be the one who has called. */
void connection_close_when_sent(struct connection *connection)
{
    enter(connection, PHASE_CLOSING);
    set_priority(connection, false);
    connection_resume(connection);
    wire_flush_soon(&connection->wire);
    if (connection->turn)
        event_active(connection->timer, EV_TIMEOUT, 0);
}

void connection_refuse(struct connection *connection, int status)
{
    g_autoptr(GString) reply = reply_refusal(status);

    message_clear(&connection->parser.message);
    if (!connection->turn || connection->turn->probe == reply->str[0])
        connection_write(connection, reply->str, reply->len);
    connection_close_when_sent(connection);
}

/* Output */

void connection_write(struct connection *connection, const void *bytes, size_t size)
{
    size_t skipped = size > 0 && connection->sent_ahead;

    if (connection->phase >= PHASE_CLOSING)
        return;
    connection->sent_ahead &= !skipped;
    wire_write(&connection->wire, (const char *)bytes + skipped, size - skipped);
    recount(connection);
}

size_t connection_backlog(const struct connection *connection)
{
    return wire_backlog(&connection->wire);
}

static void on_reply_sent(struct connection *connection)
{
    if (connection->closes) {
        connection_close_when_sent(connection);
        return;
    }
    parser_reset(&connection->parser);
    enter(connection, PHASE_IDLE);
    connection_resume(connection);
}

static void on_wrote(void *owner)
{
    struct connection *connection = owner;

    if (connection->wire.broken)
        connection_drop(connection);
    recount(connection);
    if (connection->phase == PHASE_DROPPED || connection_backlog(connection) > 0)
        return;
    if (connection->phase == PHASE_WRITING)
        on_reply_sent(connection);
    else if (connection->phase == PHASE_CLOSING)
        wire_end_output(&connection->wire);
    else if (connection->turn)
        connection->turn->drained(connection->turn);
}

/* Input */

static void ask_for_body(struct connection *connection, const struct message *message)
{
    if (message->length > HTTP_MAX_BODY_BYTES && connection->phase == PHASE_READING)
        connection_refuse(connection, 413);
    else if (message->awaits_continue)
        connection_write(connection, CONTINUE, strlen(CONTINUE));
}

static void on_head(struct connection *connection)
{
    const struct arrivals *arrivals = &connection->pool->arrivals;
    const struct message *message = &connection->parser.message;
    bool is_small = message->length >= 0 && message->length <= HTTP_SMALL_BYTES;

    if (!is_small && arrivals->goes_ahead(message, arrivals->context))
        arrivals->arrived(connection, arrivals->context);
    else
        ask_for_body(connection, message);
}

static void count_request(struct turn *turn)
{
    turn->pool->buffered_bytes -= turn->request_bytes;
    turn->request_bytes = message_bytes(&turn->message);
    turn->pool->buffered_bytes += turn->request_bytes;
}

static void on_request(struct connection *connection)
{
    const struct arrivals *arrivals = &connection->pool->arrivals;
    struct turn *turn = connection->turn;

    if (connection->phase == PHASE_READING && !turn) {
        arrivals->arrived(connection, arrivals->context);
    } else if (turn) {
        turn->is_whole = true;
        turn->message.body = g_steal_pointer(&connection->parser.message.body);
        count_request(turn);
        enter(connection, PHASE_HANDLING);
        turn->ended(turn);
    }
}

static void pass_on(void *owner, const char *bytes, size_t size)
{
    struct connection *connection = owner;

    if (connection->turn && size > 0)
        connection->turn->received(connection->turn, bytes, size);
}

static bool takes_input(const struct connection *connection)
{
    if (connection->phase == PHASE_UPLOADING || connection->phase == PHASE_SWITCHED)
        return !connection->turn->held;
    return connection->phase <= PHASE_READING || connection->phase == PHASE_CLOSING;
}

/* Gives how many bytes it has left for later. */
static size_t take(struct connection *connection, const char *bytes, size_t size)
{
    if (connection->phase == PHASE_IDLE)
        enter(connection, PHASE_READING);
    connection->read_bytes += size;
    if (connection->phase == PHASE_CLOSING && connection->read_bytes > HTTP_LINGER_BYTES)
        connection_drop(connection);
    if (connection->phase >= PHASE_CLOSING)
        return 0;
    if (connection->phase == PHASE_SWITCHED)
        return size - connection->turn->received(connection->turn, bytes, size);
    while (connection->phase == PHASE_READING || connection->phase == PHASE_UPLOADING) {
        enum parsed parsed = parser_feed(&connection->parser, &bytes, &size);
        if (parsed == PARSED_HEAD) {
            on_head(connection);
            continue;
        }
        if (parsed == PARSED_REQUEST)
            on_request(connection);
        else if (parsed == PARSED_BADLY && connection->phase < PHASE_WRITING)
            connection_refuse(connection, connection->parser.refusal);
        break;
    }
    return size;
}

/* A client that has closed only its half looks like one that has gone, until we send it something.
 * So a request that is waiting gets one byte early, which only the second answers with a reset. */
static void on_input_ended(struct connection *connection)
{
    struct turn *turn = connection->turn;

    wire_want_input(&connection->wire, false);
    if (connection->phase == PHASE_CLOSING)
        wire_flush(&connection->wire);
    if (takes_input(connection)) {
        connection_drop(connection);
    } else if (turn && turn->watched && !connection->ended_at_ms) {
        connection->ended_at_ms = monotonic_ms();
        connection_write(connection, &turn->probe, turn->probe ? 1 : 0);
        connection->sent_ahead = turn->probe == CONTINUE[0];
        wake_within(connection, 1);
    }
}

/* Reading on is the only way to see a hangup behind whatever else a client has sent. */
static bool reads_ahead(const struct connection *connection)
{
    const struct turn *turn = connection->turn;

    if (!turn)
        return false;
    return waiting_bytes(connection) == 0 ||
           (turn->watched && turn->is_whole && connection->phase == PHASE_HANDLING);
}

static void keep_for_later(struct connection *connection, const char *bytes, size_t size)
{
    if (size == 0)
        return;
    if (!connection->waiting)
        connection->waiting = evbuffer_new();
    evbuffer_add(connection->waiting, bytes, size);
    drop_if_too_far_ahead(connection);
}

static void read_wire(struct connection *connection, char *bytes, size_t size)
{
    ssize_t got = wire_read(&connection->wire, bytes, size);

    if (got == WIRE_BROKEN) {
        connection_drop(connection);
    } else if (got == WIRE_ENDED) {
        on_input_ended(connection);
    } else if (got > 0) {
        size_t left = takes_input(connection) ? take(connection, bytes, (size_t)got) : (size_t)got;
        keep_for_later(connection, bytes + got - left, left);
        if (left > 0 && takes_input(connection))
            wire_poke(&connection->wire);
    }
}

static void on_readable(void *owner)
{
    static char bytes[HTTP_READ_BYTES];
    struct connection *connection = owner;
    bool in_bulk = connection->parser.has_head || connection->phase >= PHASE_UPLOADING;
    size_t size = in_bulk && takes_input(connection) ? sizeof bytes : HTTP_MAX_HEADER_BYTES;

    if (takes_input(connection) && waiting_bytes(connection) > 0) {
        size_t got = (size_t)evbuffer_copyout(connection->waiting, bytes, size);
        evbuffer_drain(connection->waiting, got - take(connection, bytes, got));
        wire_poke(&connection->wire);
    } else if (takes_input(connection) || reads_ahead(connection)) {
        read_wire(connection, bytes, size);
    } else {
        wire_want_input(&connection->wire, false);
    }
    /* Only what could be a renewal keeps its precedence. */
    if (connection->read_bytes + waiting_bytes(connection) > HTTP_SMALL_BYTES)
        set_priority(connection, false);
    recount(connection);
}

void connection_resume(struct connection *connection)
{
    if (connection->phase == PHASE_DROPPED)
        return;
    wire_want_input(&connection->wire, true);
    if (waiting_bytes(connection) > 0)
        wire_poke(&connection->wire);
}

void connection_take_in(struct connection *connection, enum intake intake)
{
    static const enum phase phases[] = { PHASE_READING, PHASE_UPLOADING, PHASE_SWITCHED };

    if (connection->phase != PHASE_HANDLING)
        return;
    enter(connection, phases[intake]);
    connection->has_switched = intake == INTAKE_RAW;
    if (intake == INTAKE_PASS) {
        connection->parser.sink = pass_on;
        connection->parser.owner = connection;
    }
    if (intake != INTAKE_RAW)
        ask_for_body(connection, &connection->turn->message);
    connection_resume(connection);
}

/* Its life */

/* In another protocol the peer sends pings. Once we have closed, the kernel answers one with a
 * reset and drops what it has yet to deliver. So we stay for as long as the peer is taking that. */
static bool is_still_delivering(const struct connection *connection)
{
    size_t left = connection->has_switched ? wire_undelivered(&connection->wire) : 0;

    return left > 0 && left < connection->undelivered_bytes;
}

static void check_deadline(struct connection *connection)
{
    int64_t left_ms = connection->phase_began_ms + allowance_ms(connection) - monotonic_ms();

    if (left_ms > 0)
        wake_within(connection, left_ms);
    else if (connection->phase == PHASE_READING)
        connection_refuse(connection, 408);
    else if (is_still_delivering(connection))
        enter(connection, connection->phase);
    else
        connection_drop(connection);
}

/* Once input has ended the socket is always readable, so the loop cannot wait for a reset. */
static void check_for_reset(struct connection *connection)
{
    if (wire_was_reset(&connection->wire))
        connection_drop(connection);
    else
        wake_within(connection,
                    CLAMP(monotonic_ms() - connection->ended_at_ms, 1, RESET_CHECK_MAX_MS));
}

static void on_timer(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct connection *connection = argument;

    connection->wake_at_ms = 0;
    if (connection->phase == PHASE_CLOSING)
        part_from_turn(connection);
    if (connection->phase == PHASE_DROPPED)
        connection_discard(connection);
    else if (has_deadline(connection->phase))
        check_deadline(connection);
    else if (connection->ended_at_ms)
        check_for_reset(connection);
}

void connection_open(struct pool *pool, int fd, SSL_CTX *tls)
{
    struct connection *connection = g_new(struct connection, 1);

    *connection = (struct connection){
        .pool = pool,
        .wire = { .can_read = on_readable, .wrote = on_wrote, .owner = connection },
        .timer = evtimer_new(pool->base, on_timer, connection),
        .link.data = connection,
        .accepted_ms = monotonic_ms(),
    };
    event_priority_set(connection->timer, 0); /* even urgent I/O must not overtake it */
    wire_open(&connection->wire, pool->base, fd, tls);
    parser_reset(&connection->parser);
    g_queue_push_tail_link(&pool->ranks[RANK_UNTRUSTED], &connection->link);
    enter(connection, PHASE_IDLE);
}

/* Turns */

void turn_begin(struct turn *turn, struct connection *connection)
{
    struct message *message = &connection->parser.message;

    turn->pool = connection->pool;
    turn->connection = connection;
    turn->message = *message;
    turn->is_whole = !connection->parser.has_head;
    turn->probe = CONTINUE[0];
    message->head = message->body = NULL;
    connection->turn = turn;
    connection->ended_at_ms = 0;
    recount(connection);
    count_request(turn);
    enter(connection, PHASE_HANDLING);
}

void turn_forget_body(struct turn *turn)
{
    if (turn->message.body)
        g_string_free(g_steal_pointer(&turn->message.body), TRUE);
    count_request(turn);
}

void turn_end(struct turn *turn, bool closes)
{
    struct connection *connection = turn->connection;

    message_clear(&turn->message);
    count_request(turn);
    if (!connection)
        return;
    connection->turn = NULL;
    if (connection->phase >= PHASE_CLOSING)
        return;
    connection->closes = closes;
    connection->urgent = turn->urgent || (turn->neutral && connection->urgent);
    set_priority(connection, connection->urgent && connections_take_turns(turn->pool));
    enter(connection, PHASE_WRITING);
    wire_flush_soon(&connection->wire);
}
