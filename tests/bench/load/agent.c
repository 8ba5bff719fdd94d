#include "agent.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/timer.h"
#include "client/loan.h"

/* As in the agent. */
enum { WAIT_MAX_MS = 25000, TIMEOUT_MIN_MS = 2000, RETRY_MAX_MS = 1000, PARTS = 32 };
enum { IDLE_INTERVALS = 2 };

enum { WORK_CONNECTIONS_MAX = 8, HOSTS_IN_RACK = 40 };

enum row { ROW_UNLISTED, ROW_CREATING, ROW_STARTING, ROW_RUNNING, ROW_STOPPING, ROW_KINDS };

/* What a host writes when it finds a row in each status, and what the row is afterwards. */
static const struct {
    const char *name, *write, *particulars;
    enum row next;
} rows[ROW_KINDS] = {
    [ROW_CREATING] = { "creating", "starting", "", ROW_STARTING },
    [ROW_STARTING] = { "starting", "running", ",\"running_ms\":1", ROW_RUNNING },
    [ROW_RUNNING] = { "running" },
    [ROW_STOPPING] = { "stopping", "deleted", "", ROW_UNLISTED },
};

struct call {
    struct turn turn; /* first, so that a turn is its call */
    struct agent *agent;
    int64_t begun_us; /* 0 unless it is under way */
};

struct copy {
    struct call report; /* first, so that a turn is its copy */
    char *id;
    int64_t fencing_token, memory_mb;
    double cpu;
    enum row listed, row, reported; /* in the last list; after our writes; when the report began */
};

/* The renewals or the heartbeats. */
struct party {
    struct agent *agent;
    enum loan_side side;
    struct turn *turn;
    void *held;
};

struct agent {
    struct fleet *fleet;
    int number;
    struct target target;
    char *token;
    struct loan loan;
    struct party parties[LOAN_BORROWER + 1];
    struct connection *connections[LOAN_BORROWER + 1]; /* either party may hold either */
    struct pool *work_pool;
    struct event *review;
    struct call poll, inventory;
    char *cursor;
    int64_t generation, latency_ms, listed_term, inventory_term;
    GHashTable *copies; /* by fencing token and id */
    void (*joined)(void *host);
    void *host;
};

static int64_t timeout_ms(const struct agent *agent)
{
    return MAX(agent->fleet->interval_ms, TIMEOUT_MIN_MS);
}

static void begin(struct call *call)
{
    if (call->begun_us)
        return;
    call->begun_us = g_get_monotonic_time();
    pool_close_idle(call->agent->work_pool, IDLE_INTERVALS * call->agent->fleet->interval_ms);
    pool_queue(call->agent->work_pool, &call->turn);
}

/* Tallies the reply, and has the next steps taken: at once, or after a rest if it did not apply. */
static bool end(struct call *call, enum call_kind kind, const struct reply *reply)
{
    struct fleet *fleet = call->agent->fleet;
    if (reply->status == 200)
        tally_success(&fleet->tallies[kind], g_get_monotonic_time() - call->begun_us);
    else
        tally_error(&fleet->tallies[kind], reply);
    call->begun_us = 0;
    bool applied =
        reply->status == 200 && !g_str_has_prefix(reply_member(reply, "applied"), "false");
    double rest_ms =
        g_random_double_range(0.5, 1) * (double)MIN(fleet->interval_ms / 2, RETRY_MAX_MS);
    timer_start(call->agent->review, applied ? 0 : (int64_t)rest_ms);
    return applied;
}

static void post(const struct agent *agent, const char *route, const char *members,
                 struct connection *connection, replied_fn *replied, void *caller)
{
    g_autofree char *path = g_strdup_printf("/v1/agents/host-%d/%s", agent->number, route);
    g_autofree char *body = g_strdup_printf("{%s,\"lease_gen\":%" PRId64 ",\"holder\":\"%032d\"}",
                                            members, agent->generation, agent->number);
    struct request request = { "POST", path, NULL, body, strlen(body), timeout_ms(agent) };
    connection_send(connection, &request, replied, caller);
}

/* Claims and reports */

static void send_report(struct turn *turn, struct connection *connection, replied_fn *replied,
                        void *caller)
{
    const struct copy *copy = (struct copy *)turn;
    g_autofree char *route = g_strdup_printf("sandboxes/%s/status", copy->id);
    g_autofree char *members = g_strdup_printf("\"status\":\"%s\",\"fencing_token\":%" PRId64 "%s",
                                               rows[copy->reported].write, copy->fencing_token,
                                               rows[copy->reported].particulars);
    post(copy->report.agent, route, members, connection, replied, caller);
}

static void on_reported(struct turn *turn, const struct reply *reply)
{
    struct copy *copy = (struct copy *)turn;
    if (end(&copy->report, CALL_STATUS, reply) && copy->row == copy->reported)
        copy->row = rows[copy->reported].next;
}

/* True once it can be forgotten. */
static gboolean review_copy(void *name G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED)
{
    struct copy *copy = value;
    if (copy->report.begun_us)
        return false;
    copy->reported = copy->row;
    if (rows[copy->row].write)
        begin(&copy->report);
    return copy->listed == ROW_UNLISTED;
}

static void copy_free(void *copy)
{
    g_free(((struct copy *)copy)->id);
    g_free(copy);
}

/* The inventory. It names only copies that the work list does not, so it is empty: once a term. */

static void send_inventory(struct turn *turn, struct connection *connection, replied_fn *replied,
                           void *caller)
{
    post(((struct call *)turn)->agent, "inventory", "\"sandboxes\":[]", connection, replied,
         caller);
}

static void on_verdicts(struct turn *turn, const struct reply *reply)
{
    struct agent *agent = ((struct call *)turn)->agent;
    if (!end(&agent->inventory, CALL_INVENTORY, reply))
        return;
    if (!agent->inventory_term)
        agent->joined(agent->host);
    agent->inventory_term = agent->listed_term;
}

/* The work list */

static void send_poll(struct turn *turn, struct connection *connection, replied_fn *replied,
                      void *caller)
{
    const struct agent *agent = ((struct call *)turn)->agent;
    int64_t wait_ms = agent->cursor ? MIN(agent->fleet->interval_ms * 5 / 2, WAIT_MAX_MS) : 0;
    g_autoptr(GString) path = g_string_new("");
    g_string_printf(path, "/v1/agents/host-%d/work?brief=true&changes=true&holder=%032d",
                    agent->number, agent->number);
    if (agent->cursor)
        g_string_append_printf(path, "&after=%s&wait=%" PRId64 "ms", agent->cursor, wait_ms);
    struct request request = { "GET", path->str, NULL, "", 0, wait_ms + timeout_ms(agent) };
    connection_send(connection, &request, replied, caller);
}

static void take_row(struct agent *agent, const json_t *sandbox)
{
    int64_t fencing_token = field_integer(sandbox, "fencing_token");
    g_autofree char *name =
        g_strdup_printf("%" PRId64 " %s", fencing_token, field_text(sandbox, "id"));
    struct copy *copy = g_hash_table_lookup(agent->copies, name);
    if (!copy) {
        copy = g_new(struct copy, 1);
        *copy = (struct copy){ { { send_report, on_reported }, agent },
                               g_strdup(field_text(sandbox, "id")),
                               fencing_token,
                               field_integer(sandbox, "memory_mb"),
                               json_number_value(json_object_get(sandbox, "cpu")) };
        g_hash_table_insert(agent->copies, g_steal_pointer(&name), copy);
    }
    copy->listed = ROW_RUNNING; /* any other status asks as little */
    for (enum row row = ROW_CREATING; row < ROW_KINDS; row++) {
        if (g_strcmp0(rows[row].name, field_text(sandbox, "status")) == 0)
            copy->listed = row;
    }
    agent->generation = MAX(agent->generation, field_integer(sandbox, "lease_gen"));
}

/* A list speaks for the parts that it names, or else for all, or without sandboxes for none. */
static bool speaks_for(const json_t *list, const struct copy *copy)
{
    const json_t *parts = json_object_get(list, "parts"), *part;
    size_t i;
    json_array_foreach (parts, i, part) {
        if (json_integer_value(part) == copy->fencing_token % PARTS)
            return true;
    }
    return !parts && json_object_get(list, "sandboxes");
}

static void take_list(struct agent *agent, const json_t *list)
{
    GHashTableIter all;
    struct copy *copy;
    for (g_hash_table_iter_init(&all, agent->copies);
         g_hash_table_iter_next(&all, NULL, (void **)&copy);) {
        if (speaks_for(list, copy))
            copy->listed = ROW_UNLISTED;
    }
    size_t i;
    const json_t *sandbox;
    json_array_foreach (json_object_get(list, "sandboxes"), i, sandbox)
        take_row(agent, sandbox);
    for (g_hash_table_iter_init(&all, agent->copies);
         g_hash_table_iter_next(&all, NULL, (void **)&copy);)
        copy->row = copy->listed;
    agent->listed_term = field_integer(list, "term");
    agent->cursor = g_strdup(field_text(list, "cursor"));
}

static void on_list(struct turn *turn, const struct reply *reply)
{
    struct agent *agent = ((struct call *)turn)->agent;
    g_clear_pointer(&agent->cursor, g_free);
    if (!end(&agent->poll, CALL_POLL, reply))
        return;
    json_auto_t *list = json_loadb(reply->body, reply->body_bytes, 0, NULL);
    if (!field_text(list, "cursor"))
        g_error("a work list has no cursor: %s", reply->body);
    take_list(agent, list);
}

/* The writes go first, and the next poll does not wait for them. So it takes another connection. */
static void on_review(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    struct agent *agent = self;
    g_hash_table_foreach_remove(agent->copies, review_copy, NULL);
    if (agent->listed_term && agent->listed_term != agent->inventory_term)
        begin(&agent->inventory);
    begin(&agent->poll);
}

/* The host */

int agent_write_heartbeat(const struct agent *agent, char *body, size_t size)
{
    double cpu = 0;
    int64_t memory_mb = 0;
    int slots = 0;
    GHashTableIter all;
    const struct copy *copy;
    for (g_hash_table_iter_init(&all, agent->copies);
         g_hash_table_iter_next(&all, NULL, (void **)&copy);) {
        if (copy->row != ROW_RUNNING && copy->row != ROW_STOPPING)
            continue;
        cpu += copy->cpu;
        memory_mb += copy->memory_mb;
        slots++;
    }
    return snprintf(
        body, size,
        "{\"cpu_total\":64.0,\"memory_mb_total\":262144,\"net_slots_total\":16384,"
        "\"region\":\"region-%d\",\"stream_memory\":false,"
        "\"labels\":{\"name\":\"host-%d\",\"rack\":\"rack-%d\",\"polls\":\"yes\"},\"resources\":{},"
        "\"artifacts\":[\"base\"],\"can_freeze\":true,\"disk_mb_total\":1000000,"
        "\"features\":[\"confirm\",\"streams\",\"restart\",\"stop_grace\",\"keep_files\","
        "\"replace_when\",\"cpu_limit\",\"memory_limit\",\"pids_limit\",\"disk_limit\"],"
        "\"cpu_used\":%.3f,\"memory_mb_used\":%" PRId64 ",\"disk_mb_used\":0,\"net_slots_used\":%d,"
        "\"cpu_managed\":%.3f,\"memory_mb_managed\":%" PRId64 ",\"disk_mb_managed\":0,"
        "\"net_slots_managed\":%d,\"holder\":\"%032d\",\"renew_latency_ms\":%" PRId64 "}",
        agent->number % 4, agent->number, agent->number / HOSTS_IN_RACK, cpu, memory_mb, slots, cpu,
        memory_mb, slots, agent->number, agent->latency_ms);
}

void agent_take_grant(struct agent *agent, int64_t generation, int64_t latency_ms)
{
    if (!agent->generation)
        timer_start(agent->review, 0);
    agent->generation = MAX(agent->generation, generation);
    agent->latency_ms = latency_ms;
}

static void on_party_reply(void *self, const struct reply *reply)
{
    struct party *party = self;
    if (reply->status == 0)
        party->held = NULL;
    struct connection *spare = loan_end(&party->agent->loan, party->side, &party->held);
    if (spare)
        connection_hang_up(spare);
    party->turn->replied(party->turn, reply);
}

static bool is_taken(const struct agent *agent, const struct connection *connection)
{
    return connection == agent->loan.idle || connection == agent->loan.returned ||
           connection == agent->parties[LOAN_LENDER].held ||
           connection == agent->parties[LOAN_BORROWER].held;
}

void agent_send(struct agent *agent, enum call_kind kind, struct turn *turn)
{
    struct party *party = &agent->parties[kind == CALL_RENEW ? LOAN_LENDER : LOAN_BORROWER];
    party->turn = turn;
    party->held = loan_begin(&agent->loan, party->side, party->held, monotonic_ms());
    if (!party->held)
        party->held = agent->connections[is_taken(agent, agent->connections[0])];
    turn->send(turn, party->held, on_party_reply, party);
}

int64_t agent_renewal_gap_ms(const struct agent *agent, int64_t sent_ms)
{
    int64_t interval_ms = agent->fleet->interval_ms;
    double placed = loan_place_renewal(&agent->loan, sent_ms, interval_ms, g_random_double());
    return (int64_t)((0.5 + placed) * (double)interval_ms);
}

static char *derive_token(const char *fleet_token, int number)
{
    g_autofree char *seed = g_strdup_printf("%shost-%d", fleet_token, number);
    g_autofree char *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);
    return g_strconcat("tenure_host_", digits, NULL);
}

struct agent *agent_new(struct fleet *fleet, int number, void (*joined)(void *host), void *host)
{
    struct agent *agent = g_new(struct agent, 1);
    *agent = (struct agent){
        .fleet = fleet,
        .number = number,
        .target = *fleet->target,
        .token = fleet->target->token ? derive_token(fleet->target->token, number) : NULL,
        .review = evtimer_new(fleet->target->base, on_review, agent),
        .poll = { { send_poll, on_list }, agent },
        .inventory = { { send_inventory, on_verdicts }, agent },
        .copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, copy_free),
        .joined = joined,
        .host = host,
    };
    agent->target.token = agent->token;
    agent->target.as_agent = true;
    for (enum loan_side side = LOAN_LENDER; side <= LOAN_BORROWER; side++) {
        agent->parties[side] = (struct party){ agent, side };
        agent->connections[side] = connection_new(&agent->target);
    }
    agent->work_pool = pool_new(&agent->target, WORK_CONNECTIONS_MAX);
    return agent;
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(agent->connections); i++)
        connection_free(agent->connections[i]);
    pool_free(agent->work_pool);
    event_free(agent->review);
    g_hash_table_unref(agent->copies);
    g_free(agent->cursor);
    g_free(agent->token);
    g_free(agent);
}
