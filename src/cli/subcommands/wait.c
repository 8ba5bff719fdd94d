#include "cli/subcommands/wait.h"

#include <poll.h>
#include <stdlib.h>

#include "base/duration.h"
#include "cli/remote.h"
#include "cli/signals.h"
#include "cli/subcommands/table.h"
#include "cli/views.h"

enum {
    HOLD_MS = 20000, /* less than a proxy lets a connection stay quiet */
    ANSWER_MS = 10000,
    RETRY_MS = 500,
    FIRST_LOOK_MS = 25,
    LONGEST_LOOK_MS = 500,
    REASON_LOOK_MS = 2000,
    OUTAGE_MARGIN_MS = 60000,
    EXIT_TIMED_OUT = 124, /* as timeout(1) */
};

const struct flag wait_flags[] = {
    { "timeout", FLAG_DURATION, "DURATION", "Give up after this long, with status 124" },
    { NULL },
};

/* Says so once for each outage. */
static void note_outage(bool *cut_off, const struct tenure_reply *reply)
{
    bool failed = reply->status / 100 != 2;
    if (failed && !*cut_off)
        complain("%s; still waiting", reply->error);
    *cut_off = failed;
}

static void tell_why_it_ended(const json_t *sandbox)
{
    const char *detail = text_or_empty(sandbox, "detail");
    complain("sandbox %s ended because %s%s%s", text_or_empty(sandbox, "id"),
             end_reason_words(text_or_empty(sandbox, "end_reason")), *detail ? ": " : "", detail);
}

/* The end */

static int ended_status(const struct invocation *invocation, const json_t *sandbox)
{
    bool has_code = json_is_integer(json_object_get(sandbox, "exit_code"));
    if (invocation->json)
        print_json(sandbox);
    if (!has_code || !g_str_equal(text_or_empty(sandbox, "end_reason"), "exited"))
        tell_why_it_ended(sandbox);
    return has_code ? (int)field_integer(sandbox, "exit_code") : EXIT_FAILURE;
}

int wait_main(struct invocation *invocation)
{
    const char *id = operand(invocation, 0);
    g_autofree char *route = sandbox_path(id, "/wait");
    int64_t timeout_ms = field_ms(invocation->flags, "timeout", INT64_MAX / 2);
    int64_t until_ms = tenure_now_ms() + timeout_ms;
    bool cut_off = false;
    for (bool is_first = true; is_first || tenure_now_ms() < until_ms; is_first = false) {
        int64_t left_ms = until_ms - tenure_now_ms(), hold_ms = CLAMP(left_ms, 0, HOLD_MS);
        g_autofree char *path = g_strdup_printf("%s?timeout=%dms", route, (int)hold_ms);
        struct tenure_request request = { .path = path, .timeout_ms = hold_ms + ANSWER_MS };
        g_auto(Reply) reply = { 0 };
        bool answered = tenure_client_call(remote_client(invocation), &request, &reply);
        if (reply.status == 200)
            return ended_status(invocation, reply.json);
        /* A controller that was never reached is more likely a wrong URL than a restart. */
        if (!answered && (!failure_may_pass(&reply) || (is_first && reply.unsent)))
            return remote_failure_status(NULL, &reply);
        note_outage(&cut_off, &reply);
        if (!answered)
            g_usleep(RETRY_MS * 1000);
    }
    complain("sandbox %s %s within %s", id, cut_off ? "was not seen to end" : "has not ended",
             DURATION_TEXT(timeout_ms));
    return EXIT_TIMED_OUT;
}

/* The turn */

struct awaited_turn {
    struct tenure_client *client;
    const char *id;
    char *reason; /* the last one told */
    int64_t next_reason_ms;
    bool is_for_log;
};

/* The figures and the nearest host change whenever any sandbox ends, so they make no new reason. */
static char *reason_of(const json_t *waits_for)
{
    return g_strjoin(" ", text_or_empty(waits_for, "code"), text_or_empty(waits_for, "limit"),
                     text_or_empty(json_object_get(waits_for, "nearest_miss"), "reason"), NULL);
}

static void tell_new_reason(struct awaited_turn *turn)
{
    g_autofree char *path = sandbox_path(turn->id, "/queue");
    struct tenure_request request = { .path = path, .timeout_ms = ANSWER_MS };
    g_auto(Reply) reply = remote_call_until_signal(turn->client, &request, 0);
    turn->next_reason_ms = tenure_now_ms() + REASON_LOOK_MS;
    if (reply.status != 200)
        return;
    json_t *waits_for = json_object_get(reply.json, "waits_for");
    g_autofree char *reason = reason_of(waits_for);
    if (g_strcmp0(reason, turn->reason) == 0)
        return;
    complain("sandbox %s is queued, at place %.0f of %.0f: %s", turn->id,
             field_number(reply.json, "place"), field_number(reply.json, "waiting"),
             text_or_empty(waits_for, "error"));
    g_free(turn->reason);
    turn->reason = g_steal_pointer(&reason);
}

/* The controller ends the wait when its time is up. give_up_ms is for when it cannot be asked. */
static int await_turn(struct awaited_turn *turn, int64_t give_up_ms)
{
    g_autofree char *path = sandbox_path(turn->id, "");
    struct tenure_request request = { .path = path, .timeout_ms = ANSWER_MS };
    bool cut_off = false;
    for (int pause_ms = FIRST_LOOK_MS;; pause_ms = MIN(2 * pause_ms, LONGEST_LOOK_MS)) {
        g_auto(Reply) reply = remote_call_until_signal(turn->client, &request, 0);
        bool is_hopeless =
            reply.status != 200 && (!failure_may_pass(&reply) || tenure_now_ms() > give_up_ms);
        if (interruption || is_hopeless)
            return remote_failure_status(NULL, &reply);
        note_outage(&cut_off, &reply);

        const char *status = text_or_empty(reply.json, "status");
        if (g_str_equal(status, "running") || g_str_equal(status, "paused"))
            return EXIT_SUCCESS;
        if (json_object_get(reply.json, "ended_at")) {
            if (!turn->is_for_log || !json_object_get(reply.json, "started_at"))
                tell_why_it_ended(reply.json);
            return turn->is_for_log ? EXIT_SUCCESS : EXIT_FAILURE;
        }
        if (g_str_equal(status, "queued") && tenure_now_ms() >= turn->next_reason_ms)
            tell_new_reason(turn);
        poll(NULL, 0, pause_ms);
    }
}

int sandbox_await_turn(struct invocation *invocation, const char *id)
{
    struct awaited_turn turn = { remote_client(invocation), id };
    int status = await_turn(&turn, tenure_now_ms() + field_ms(invocation->flags, "queue", 0) +
                                       OUTAGE_MARGIN_MS);
    g_free(turn.reason);
    return status;
}

int sandbox_await_log(struct invocation *invocation, const char *id)
{
    struct awaited_turn turn = { remote_client(invocation), id, .is_for_log = true };
    int status = await_turn(&turn, INT64_MAX);
    g_free(turn.reason);
    return status;
}

bool sandbox_tell_why_queued(struct invocation *invocation, const char *id)
{
    struct awaited_turn turn = { remote_client(invocation), id };
    tell_new_reason(&turn);
    g_autofree char *told = turn.reason;
    return told != NULL;
}
