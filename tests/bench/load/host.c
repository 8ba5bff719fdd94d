#include "host.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent.h"
#include "base/clock.h"
#include "base/timer.h"

enum { POLL_WAIT_SECONDS = 25, STALE_INTERVALS = 3, FIRST_BACKOFF_MS = 250 };
enum { RETRY_MAX_MS = 1000 }; /* of an inventory, as in the agent */

/* A call that recurs: the renewal or the heartbeat. */
struct routine {
    struct turn turn; /* first, so that a turn is its routine */
    struct host *host;
    enum call_kind kind;
    struct event *timer;
    int64_t due_us; /* 0 between a success and the next call */
    int64_t sent_us, good_until_us;
    int failures;
    bool lapsed;
};

struct inventory {
    struct connection *connection; /* NULL if the host has nothing to report */
    struct event *timer;
    int copies;
    int64_t due_us; /* of the first; 0 once that has succeeded */
};

struct host {
    struct fleet *fleet;
    int number;
    int64_t generation, term;
    struct routine renewal, heartbeat;
    int calls_to_join;
    struct inventory inventory;
    struct agent *agent; /* NULL if it shares connections */

    struct connection *work_connection; /* NULL if it does not poll */
    struct event *work_timer;
    int64_t poll_delay_ms, work_sent_us;
    char *cursor;
    json_t *sandboxes; /* those of the last work list that it has yet to look at */
};

static int64_t jitter_ms(int64_t ms, double least, double most)
{
    return (int64_t)((double)ms * g_random_double_range(least, most));
}

static int64_t reply_number(const struct reply *reply, const char *name)
{
    return strtoll(reply_member(reply, name), NULL, 10);
}

static void count_first_answer(void *self)
{
    struct host *host = self;
    if (--host->calls_to_join == 0)
        host->fleet->joined(host->fleet);
}

static bool has_run_out(const struct routine *routine)
{
    return routine->good_until_us && g_get_monotonic_time() > routine->good_until_us;
}

static int write_renewal(const struct host *host, char *body, size_t size)
{
    if (!host->generation)
        return snprintf(body, size, "{\"holder\":\"%032d\"}", host->number);
    return snprintf(body, size, "{\"holder\":\"%032d\",\"lease_gen\":%" PRId64 "}", host->number,
                    host->generation);
}

static int write_heartbeat(const struct host *host, char *body, size_t size)
{
    if (host->agent)
        return agent_write_heartbeat(host->agent, body, size);
    const GPtrArray *offers = host->fleet->offers;
    char usual[128];
    if (!offers)
        snprintf(usual, sizeof usual,
                 "\"cpu_total\":64,\"memory_mb_total\":262144,\"region\":\"region-%d\","
                 "\"labels\":{\"polls\":\"%s\"}",
                 host->number % 4, host->work_connection ? "yes" : "no");
    return snprintf(body, size,
                    "{\"holder\":\"%032d\",%.300s,"
                    "\"cpu_used\":0,\"memory_mb_used\":0,\"cpu_managed\":0,\"memory_mb_managed\":0,"
                    "\"artifacts\":[\"base\"],\"can_freeze\":true,\"renew_latency_ms\":2}",
                    host->number, offers ? (const char *)offers->pdata[host->number] : usual);
}

/* Each of these two gives the time for which the reply keeps the host in good standing. */
static int64_t read_renewal(struct host *host, const struct reply *reply)
{
    int64_t term = reply_number(reply, "term"), generation = reply_number(reply, "lease_gen");
    host->renewal.lapsed |= host->term && term != host->term;
    if (!host->term)
        timer_start(host->heartbeat.timer, 0);
    if (!host->term && host->work_connection)
        timer_start(host->work_timer, host->poll_delay_ms);
    host->term = term;
    host->generation = MAX(host->generation, generation);
    host->fleet->interval_ms = reply_number(reply, "interval_ms");
    host->fleet->ttl_ms = reply_number(reply, "ttl_ms");
    if (host->agent)
        agent_take_grant(host->agent, generation,
                         (g_get_monotonic_time() - host->renewal.sent_us) / 1000);
    return host->fleet->ttl_ms * 98 / 100;
}

static int64_t read_heartbeat(struct host *host, const struct reply *reply)
{
    host->renewal.lapsed |= g_str_has_prefix(reply_member(reply, "fenced"), "true");
    return STALE_INTERVALS * host->fleet->interval_ms;
}

static const struct {
    const char *route;
    int (*write)(const struct host *host, char *body, size_t size);
    int64_t (*read)(struct host *host, const struct reply *reply);
} routines[] = {
    [CALL_RENEW] = { "lease", write_renewal, read_renewal },
    [CALL_HEARTBEAT] = { "heartbeat", write_heartbeat, read_heartbeat },
};

static void send_routine(struct turn *turn, struct connection *connection, replied_fn *replied,
                         void *caller)
{
    struct routine *routine = (struct routine *)turn;
    const struct host *host = routine->host;
    char path[64], body[1024];
    snprintf(path, sizeof path, "/v1/agents/host-%d/%s", host->number,
             routines[routine->kind].route);
    int bytes = routines[routine->kind].write(host, body, sizeof body);
    struct request request = { "POST", path, NULL, body, (size_t)bytes, host->fleet->interval_ms };
    routine->sent_us = g_get_monotonic_time();
    connection_send(connection, &request, replied, caller);
}

/* With few distinct delays libevent keeps queues, which cost far less than a heap of 100,000. */
static void start_interval(struct routine *routine, int percent)
{
    const struct fleet *fleet = routine->host->fleet;
    struct timeval delay = timeval_from_ms(fleet->interval_ms * percent / 100);
    evtimer_add(routine->timer, event_base_init_common_timeout(fleet->target->base, &delay));
}

/* An agent's heartbeats have no jitter, and one that fails is not repeated before the next is due.
 * Its renewals fall between them. */
static bool keep_beat(struct routine *routine)
{
    const struct host *host = routine->host;
    if (!host->agent || !routine->good_until_us ||
        (routine->kind == CALL_RENEW && routine->failures))
        return false;
    int64_t sent_ms = routine->sent_us / 1000;
    int64_t gap_ms = routine->kind == CALL_RENEW ? agent_renewal_gap_ms(host->agent, sent_ms)
                                                 : host->fleet->interval_ms;
    timer_start(routine->timer, MAX(sent_ms + gap_ms - monotonic_ms(), 0));
    return true;
}

static void on_routine_reply(struct turn *turn, const struct reply *reply)
{
    struct routine *routine = (struct routine *)turn;
    struct fleet *fleet = routine->host->fleet;
    struct tally *tally = &fleet->tallies[routine->kind];
    if (reply->status != 200) {
        tally_error(tally, reply);
        int64_t backoff_ms = (int64_t)FIRST_BACKOFF_MS << MIN(routine->failures, 16);
        routine->failures++;
        if (!keep_beat(routine))
            timer_start(routine->timer, jitter_ms(MIN(backoff_ms, fleet->interval_ms), 0.5, 1));
        return;
    }
    bool first = !routine->good_until_us;
    tally_success(tally, g_get_monotonic_time() - routine->due_us);
    routine->lapsed |= has_run_out(routine);
    routine->good_until_us =
        routine->sent_us + 1000 * routines[routine->kind].read(routine->host, reply);
    routine->due_us = 0;
    routine->failures = 0;
    /* The first wait is short, or hosts that joined together would all be quiet together. */
    if (first || !keep_beat(routine))
        start_interval(routine, g_random_int_range(0, 101) + (first ? 0 : 50));
    if (first)
        count_first_answer(routine->host);
}

static void on_routine_due(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    struct routine *routine = self;
    if (!routine->due_us)
        routine->due_us = g_get_monotonic_time();
    const struct host *host = routine->host;
    if (host->agent)
        agent_send(host->agent, routine->kind, &routine->turn);
    else
        pool_queue(host->fleet->pools[routine->kind], &routine->turn);
}

static void work(struct host *host);

/* Tallies the reply. After an error the host rests, and then polls again. */
static bool work_succeeded(struct host *host, enum call_kind kind, const struct reply *reply)
{
    struct tally *tally = &host->fleet->tallies[kind];
    if (reply->status == 200) {
        tally_success(tally, g_get_monotonic_time() - host->work_sent_us);
        return true;
    }
    tally_error(tally, reply);
    json_array_clear(host->sandboxes);
    if (host->cursor)
        host->cursor[0] = '\0';
    timer_start(host->work_timer, jitter_ms(host->fleet->interval_ms, 0.05, 0.2));
    return false;
}

static void on_work_list(void *self, const struct reply *reply)
{
    struct host *host = self;
    if (!work_succeeded(host, CALL_POLL, reply))
        return;
    json_auto_t *list = json_loadb(reply->body, reply->body_bytes, 0, NULL);
    const char *cursor = json_string_value(json_object_get(list, "cursor"));
    if (!cursor)
        g_error("a work list has no cursor: %s", reply->body);
    if (!host->cursor)
        count_first_answer(host);
    g_free(host->cursor);
    host->cursor = g_strdup(cursor);
    json_array_extend(host->sandboxes, json_object_get(list, "sandboxes"));
    work(host);
}

static void on_status_reply(void *self, const struct reply *reply)
{
    if (work_succeeded(self, CALL_STATUS, reply))
        work(self);
}

static void poll_work(struct host *host)
{
    bool held = host->cursor && *host->cursor;
    g_autofree char *path = g_strdup_printf("/v1/agents/host-%d/work?holder=%032d&wait=%ds%s%s",
                                            host->number, host->number, POLL_WAIT_SECONDS,
                                            held ? "&after=" : "", held ? host->cursor : "");
    int64_t timeout_ms = POLL_WAIT_SECONDS * 1000 + host->fleet->interval_ms;
    struct request request = { "GET", path, NULL, "", 0, timeout_ms };
    connection_send(host->work_connection, &request, on_work_list, host);
}

/* False if the sandbox asks nothing of its host. */
static bool report_status(struct host *host, json_t *sandbox)
{
    const char *id = "", *status = "";
    json_int_t generation = 0, token = 0;
    json_unpack(sandbox, "{ss ss sI sI}", "id", &id, "status", &status, "lease_gen", &generation,
                "fencing_token", &token);
    host->generation = MAX(host->generation, generation);
    if (strcmp(status, "running") == 0)
        return false;
    g_autofree char *path =
        g_strdup_printf("/v1/agents/host-%d/sandboxes/%s/status", host->number, id);
    g_autofree char *body = g_strdup_printf(
        "{\"holder\":\"%032d\",\"status\":\"%s\",\"lease_gen\":%" PRId64 ",\"fencing_token\":%lld}",
        host->number, strcmp(status, "stopping") == 0 ? "deleted" : "running", host->generation,
        token);
    struct request request = { "POST", path, NULL, body, strlen(body), host->fleet->interval_ms };
    connection_send(host->work_connection, &request, on_status_reply, host);
    return true;
}

static void work(struct host *host)
{
    host->work_sent_us = g_get_monotonic_time();
    for (size_t left = json_array_size(host->sandboxes); left > 0; left--) {
        bool reported = report_status(host, json_array_get(host->sandboxes, left - 1));
        json_array_remove(host->sandboxes, left - 1);
        if (reported)
            return;
    }
    poll_work(host);
}

static void on_work_due(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    work(self);
}

static void on_verdicts(void *self, const struct reply *reply)
{
    struct host *host = self;
    struct fleet *fleet = host->fleet;
    struct inventory *inventory = &host->inventory;
    if (reply->status != 200 || g_str_has_prefix(reply_member(reply, "applied"), "false")) {
        tally_error(&fleet->tallies[CALL_INVENTORY], reply);
        timer_start(inventory->timer, jitter_ms(MIN(fleet->interval_ms / 2, RETRY_MAX_MS), 0.5, 1));
        return;
    }
    if (inventory->due_us) {
        tally_success(&fleet->tallies[CALL_INVENTORY], g_get_monotonic_time() - inventory->due_us);
        inventory->due_us = 0;
        fleet->inventories_owed--;
    }
    timer_start(inventory->timer, fleet->interval_ms);
}

static void on_inventory_due(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    struct host *host = self;
    g_autofree char *path = g_strdup_printf("/v1/agents/host-%d/inventory", host->number);
    g_autoptr(GString) body = g_string_new("");
    g_string_printf(body, "{\"holder\":\"%032d\",\"lease_gen\":%" PRId64 ",\"sandboxes\":[",
                    host->number, host->generation);
    for (int copy = 0; copy < host->inventory.copies; copy++) {
        g_string_append_printf(
            body,
            "%s{\"id\":\"copy-%015d-%015d\",\"fencing_token\":1,\"cpu\":0.1,\"memory_mb\":128}",
            copy ? "," : "", host->number, copy);
    }
    g_string_append(body, "]}");
    struct request request = { "POST", path, NULL, body->str, body->len, host->fleet->interval_ms };
    connection_send(host->inventory.connection, &request, on_verdicts, host);
}

void host_find_copies(struct host *host, int copies)
{
    const struct target *target = host->fleet->target;
    if (host->inventory.connection)
        return;
    host->inventory = (struct inventory){ connection_new(target),
                                          evtimer_new(target->base, on_inventory_due, host), copies,
                                          g_get_monotonic_time() };
    host->fleet->inventories_owed++;
    timer_start(host->inventory.timer, 0);
}

static void routine_init(struct routine *routine, struct host *host, enum call_kind kind)
{
    *routine = (struct routine){ { send_routine, on_routine_reply }, host, kind };
    routine->timer = evtimer_new(host->fleet->target->base, on_routine_due, routine);
}

struct host *host_new(struct fleet *fleet, int number, bool polls)
{
    struct host *host = g_new0(struct host, 1);
    host->fleet = fleet;
    host->number = number;
    host->calls_to_join = polls ? 3 : 2;
    routine_init(&host->renewal, host, CALL_RENEW);
    routine_init(&host->heartbeat, host, CALL_HEARTBEAT);
    if (polls) {
        host->work_connection = connection_new(fleet->target);
        host->work_timer = evtimer_new(fleet->target->base, on_work_due, host);
        host->sandboxes = json_array();
    }
    return host;
}

struct host *host_new_agent(struct fleet *fleet, int number)
{
    struct host *host = host_new(fleet, number, false);
    host->agent = agent_new(fleet, number, count_first_answer, host);
    host->calls_to_join++;
    return host;
}

void host_start(struct host *host, int64_t delay_ms, int64_t poll_delay_ms)
{
    host->poll_delay_ms = poll_delay_ms;
    timer_start(host->renewal.timer, delay_ms);
}

void host_rush(struct host *host)
{
    struct event *timers[] = { host->renewal.timer, host->heartbeat.timer, host->work_timer };
    for (size_t i = 0; i < G_N_ELEMENTS(timers); i++) {
        if (timers[i] && evtimer_pending(timers[i], NULL))
            timer_start(timers[i], 0);
    }
}

static bool is_unanswered(const struct routine *routine, int64_t before_us)
{
    return routine->due_us && routine->due_us < before_us;
}

int host_unanswered(const struct host *host, int64_t before_us)
{
    return is_unanswered(&host->renewal, before_us) + is_unanswered(&host->heartbeat, before_us);
}

static bool take_lapse(struct routine *routine)
{
    bool lapsed = routine->lapsed || has_run_out(routine);
    routine->lapsed = false;
    return lapsed;
}

bool host_take_stale(struct host *host)
{
    return take_lapse(&host->heartbeat);
}

bool host_take_fenced(struct host *host)
{
    return take_lapse(&host->renewal);
}

void host_free(struct host *host)
{
    event_free(host->renewal.timer);
    event_free(host->heartbeat.timer);
    g_clear_pointer(&host->work_timer, event_free);
    connection_free(host->work_connection);
    g_clear_pointer(&host->inventory.timer, event_free);
    connection_free(host->inventory.connection);
    agent_free(host->agent);
    json_decref(host->sandboxes);
    g_free(host->cursor);
    g_free(host);
}
