#include "store/db_connection.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "store/reply_timer.h"

enum {
    JSON_OID = 114,
    TEXT_ARRAY_OID = 1009,
    REDIAL_DELAY_MS = 50,
    BACKLOG_BYTES = 4096,
    /* A kept plan goes bad when a table outgrows it, so a slow transaction has them made afresh. */
    SLOW_MS = 25,
    REPLAN_SPACING_MS = 1000, /* doubled each time, since the cause may be a busy machine */
    REPLAN_SPACING_MAX_MS = 8000,
};

/* What each result of the pipeline answers. */
struct step {
    enum { STEP_CONTROL, STEP_PREPARE, STEP_EXECUTE, STEP_COMMIT } kind;
    size_t statement;
};

struct db_connection {
    struct event_base *base;
    struct servers *servers;
    void (*ended)(void *caller);
    void *caller;
    bool urgent;

    bool dial_failed;
    struct dial *dial;
    PGconn *pq;
    struct event *readable, *writable;
    struct reply_timer deadline;
    GHashTable *prepared; /* set of statements */
    bool direct;          /* no pooler is in between, so prepared statements last */
    bool replan;
    int64_t replan_after_ms, replan_spacing_ms;

    struct transaction *transaction;
    bool sent, unreplicated;
    int64_t sent_at_ms;
    struct step steps[2 * STATEMENTS_MAX + 4];
    size_t step_count, next_step;
};

void transaction_clear(struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->count; i++)
        PQclear(transaction->results[i]);
    batch_text_clear(&transaction->batch);
    g_free(transaction->error);
    *transaction = (struct transaction){ 0 };
}

static void disconnect(struct db_connection *connection)
{
    g_clear_pointer(&connection->readable, event_free);
    g_clear_pointer(&connection->writable, event_free);
    g_clear_pointer(&connection->pq, PQfinish);
    g_hash_table_remove_all(connection->prepared);
    connection->direct = false;
}

static void end(struct db_connection *connection)
{
    evtimer_del(connection->deadline.event);
    connection->transaction = NULL;
    connection->sent = false;
    connection->ended(connection->caller);
}

static void note_error(struct transaction *transaction, const char *error)
{
    if (!transaction->error)
        transaction->error = g_strdup(error);
}

/* The transaction keeps the ending that it has reached: unknown from the moment it was sent. */
static void give_up(struct db_connection *connection, const char *error)
{
    if (connection->transaction)
        note_error(connection->transaction, error);
    disconnect(connection);
    if (connection->transaction)
        end(connection);
}

/* The server's time runs from when it last had to wait for us. */
static void restart_deadline(struct db_connection *connection)
{
    if (connection->transaction)
        reply_timer_start(&connection->deadline, connection->transaction->deadline_ms);
}

static void flush(struct db_connection *connection)
{
    int pending = PQflush(connection->pq);
    restart_deadline(connection);
    if (pending > 0)
        event_add(connection->writable, NULL);
    else if (pending < 0)
        event_active(connection->readable, EV_READ, 0); /* which finds the error */
}

static void expect(struct db_connection *connection, struct step step)
{
    connection->steps[connection->step_count++] = step;
}

/* A failure to send leaves the connection bad, which the next read reports. */
static void send_control(struct db_connection *connection, const char *sql, struct step step)
{
    PQsendQueryParams(connection->pq, sql, 0, NULL, NULL, NULL, NULL, 0);
    expect(connection, step);
}

/* Gives their number. One that the statement does not name stays null, and so is never parsed. */
static int fill_parameters(const struct transaction *transaction, size_t index, const char **values)
{
    int count = 0;
    for (const char *at = transaction->statements[index]->text; (at = strchr(at, '$')); at++) {
        int number = g_ascii_digit_value(at[1]);
        if (number < 1 || number > BATCH_PARAMETERS)
            continue;
        values[number - 1] =
            index == 0 ? transaction->settings : transaction->batch.parameters[number - 1]->str;
        count = MAX(count, number);
    }
    return count;
}

static void send_statement(struct db_connection *connection, size_t index)
{
    static const Oid types[] = { JSON_OID, TEXT_ARRAY_OID, TEXT_ARRAY_OID, TEXT_ARRAY_OID,
                                 TEXT_ARRAY_OID };
    const struct transaction *transaction = connection->transaction;
    const struct built_in_file *statement = transaction->statements[index];
    const char *values[BATCH_PARAMETERS] = { 0 };
    int count = fill_parameters(transaction, index, values);

    if (connection->direct && (transaction->reuse_plans || index == 0)) {
        if (!g_hash_table_contains(connection->prepared, statement)) {
            PQsendPrepare(connection->pq, statement->name, statement->text, count, types);
            expect(connection, (struct step){ STEP_PREPARE, index });
        }
        PQsendQueryPrepared(connection->pq, statement->name, count, values, NULL, NULL, 0);
    } else {
        PQsendQueryParams(connection->pq, statement->text, count, types, values, NULL, NULL, 0);
    }
    expect(connection, (struct step){ STEP_EXECUTE, index });
}

static void send_transaction(struct db_connection *connection)
{
    connection->transaction->ending = ENDED_UNKNOWN;
    connection->sent = true;
    connection->sent_at_ms = monotonic_ms();
    connection->unreplicated = false;
    connection->step_count = connection->next_step = 0;

    send_control(connection, "BEGIN ISOLATION LEVEL READ COMMITTED", (struct step){ STEP_CONTROL });
    if (connection->replan) {
        send_control(connection, "DISCARD PLANS", (struct step){ STEP_CONTROL });
        connection->replan = false;
        connection->replan_spacing_ms =
            CLAMP(2 * connection->replan_spacing_ms, REPLAN_SPACING_MS, REPLAN_SPACING_MAX_MS);
        connection->replan_after_ms = connection->sent_at_ms + connection->replan_spacing_ms;
    }
    for (size_t i = 0; i < connection->transaction->count; i++)
        send_statement(connection, i);
    send_control(connection, "COMMIT", (struct step){ STEP_COMMIT });
    PQpipelineSync(connection->pq);
    flush(connection);
}

/* Only the server's own error, before the commit, proves that nothing was applied. Class 08 may be
 * a pooler's guess. */
static void take_error(struct transaction *transaction, struct step step, const PGresult *result)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (transaction->error)
        return;
    note_error(transaction, sqlstate ? PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                                     : PQresultErrorMessage(result));
    g_strlcpy(transaction->sqlstate, sqlstate ? sqlstate : "", sizeof transaction->sqlstate);
    if (sqlstate && !g_str_has_prefix(sqlstate, "08") && step.kind != STEP_COMMIT)
        transaction->ending = ENDED_ROLLED_BACK;
}

static void take_result(struct db_connection *connection, PGresult *result)
{
    struct transaction *transaction = connection->transaction;
    struct step step = { STEP_COMMIT };
    if (connection->next_step < connection->step_count)
        step = connection->steps[connection->next_step++];

    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
        take_error(transaction, step, result);
    } else if (step.kind == STEP_PREPARE) {
        g_hash_table_add(connection->prepared, (void *)transaction->statements[step.statement]);
    } else if (step.kind == STEP_EXECUTE) {
        transaction->results[step.statement] = g_steal_pointer(&result);
    } else if (step.kind == STEP_COMMIT && strcmp(PQcmdStatus(result), "COMMIT") != 0) {
        note_error(transaction, "the commit was rolled back");
    }
    PQclear(result);
}

static void take_sync(struct db_connection *connection)
{
    struct transaction *transaction = connection->transaction;
    if (PQtransactionStatus(connection->pq) == PQTRANS_INERROR) {
        connection->step_count = connection->next_step = 0;
        send_control(connection, "ROLLBACK", (struct step){ STEP_CONTROL });
        PQpipelineSync(connection->pq);
        flush(connection);
        return;
    }
    if (connection->unreplicated)
        note_error(transaction, "the commit was not confirmed by a synchronous replica");
    if (!transaction->error) {
        int64_t now_ms = monotonic_ms();
        transaction->ending = ENDED_COMMITTED;
        connection->direct = strtol(PQgetvalue(transaction->results[0], 0, 0), NULL, 10) ==
                             PQbackendPID(connection->pq);
        connection->replan =
            now_ms - connection->sent_at_ms > SLOW_MS && now_ms >= connection->replan_after_ms;
    }
    end(connection);
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct db_connection *connection = argument;
    int unread_bytes = 0;
    ioctl(fd, FIONREAD, &unread_bytes);
    bool alive = PQconsumeInput(connection->pq);
    /* The rest of a long answer waits for us to make room. A trickle earns no more time. */
    if (unread_bytes >= BACKLOG_BYTES)
        restart_deadline(connection);

    /* One NULL follows each statement's result. Two in a row mean that nothing is left. */
    for (int nulls = 0; nulls < 2 && !PQisBusy(connection->pq) && connection->sent;) {
        PGresult *result = PQgetResult(connection->pq);
        nulls = result ? 0 : nulls + 1;
        if (result && PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            take_sync(connection);
            return;
        }
        if (result)
            take_result(connection, result);
        if (PQstatus(connection->pq) == CONNECTION_BAD)
            break;
    }
    if (!alive || PQstatus(connection->pq) == CONNECTION_BAD)
        give_up(connection, PQerrorMessage(connection->pq));
}

/* libpq reads while it waits to write, so a flush may leave results that no event will announce. */
static void on_writable(evutil_socket_t fd, short what, void *argument)
{
    flush(argument);
    on_readable(fd, what, argument);
}

static void on_notice(void *argument, const PGresult *notice)
{
    struct db_connection *connection = argument;
    if (g_strcmp0(PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION), "SyncRepWaitForLSN") == 0)
        connection->unreplicated = true;
}

static void on_dialed(void *caller, PGconn *pq, const char *error, const char *sqlstate)
{
    struct db_connection *connection = caller;
    connection->dial = NULL;
    connection->dial_failed = !pq;
    if (!pq) {
        if (connection->transaction)
            g_strlcpy(connection->transaction->sqlstate, sqlstate, SQLSTATE_SIZE);
        give_up(connection, error);
        return;
    }

    connection->pq = pq;
    PQsetnonblocking(pq, true);
    PQenterPipelineMode(pq);
    PQsetNoticeReceiver(pq, on_notice, connection);
    connection->readable =
        event_new(connection->base, PQsocket(pq), EV_READ | EV_PERSIST, on_readable, connection);
    connection->writable =
        event_new(connection->base, PQsocket(pq), EV_WRITE, on_writable, connection);
    if (connection->urgent)
        event_priority_set(connection->readable, 0);
    event_add(connection->readable, NULL);
    if (connection->transaction)
        send_transaction(connection);
}

/* Nothing is cancelled: PQcancel blocks, and a cancelled commit can report a false success. A dial
 * goes on past the deadline, so that it gets round to the other servers. */
static void on_deadline(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct db_connection *connection = argument;
    bool our_move = socket_is_ready(connection->readable) || socket_is_ready(connection->writable);
    if (reply_timer_put_off(&connection->deadline, our_move, monotonic_ms()))
        return;
    if (connection->sent)
        servers_rotate(connection->servers);
    give_up(connection, "the database did not answer in time");
}

struct db_connection *db_connection_new(struct event_base *base, struct servers *servers,
                                        bool urgent, void (*ended)(void *caller), void *caller)
{
    struct db_connection *connection = g_new(struct db_connection, 1);
    *connection = (struct db_connection){ base, servers, ended, caller, urgent };
    connection->deadline.event = evtimer_new(base, on_deadline, connection);
    connection->prepared = g_hash_table_new(NULL, NULL);
    return connection;
}

void db_connection_run(struct db_connection *connection, struct transaction *transaction)
{
    connection->transaction = transaction;
    transaction->ending = ENDED_UNSENT;
    restart_deadline(connection);

    if (connection->pq)
        send_transaction(connection);
    else if (!connection->dial)
        connection->dial = dial_start(connection->base, connection->servers,
                                      connection->dial_failed ? REDIAL_DELAY_MS : 0,
                                      transaction->dial_timeout_ms, on_dialed, connection);
}

void db_connection_abandon(struct db_connection *connection)
{
    connection->transaction->abandoned = true;
    give_up(connection, "its caller has gone");
}

void db_connection_hang_up(struct db_connection *connection)
{
    if (!connection->transaction)
        disconnect(connection);
}

void db_connection_free(struct db_connection *connection)
{
    g_clear_pointer(&connection->dial, dial_cancel);
    disconnect(connection);
    event_free(connection->deadline.event);
    g_hash_table_unref(connection->prepared);
    g_free(connection);
}
