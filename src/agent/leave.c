#include "agent/leave.h"

#include "agent/link/credential.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/settings.h"

#include <errno.h>
#include <stdlib.h>

#define HOLD "leaving"

enum { PAUSE_US = 250000, CALL_TIMEOUT_MS = 5000, LAST_STEPS_MS = 60000 };

struct leaver {
    const struct agent_options *options;
    struct state_dir *state;
    struct tenure_client *client;
    int64_t until_ms;
};

static bool pause_within_time(const struct leaver *leaver)
{
    if (monotonic_ms() >= leaver->until_ms)
        return false;
    g_usleep(PAUSE_US);
    return true;
}

/* Asks until there is an answer, and gives its body. That is an empty object if the host is out. */
static json_t *ask(const struct leaver *leaver, const char *route, const json_t *body,
                   GError **error)
{
    g_autofree char *path = g_strdup_printf("/v1/agents/%s/%s", leaver->state->id, route);
    struct tenure_request request = { .path = path, .json = body, .timeout_ms = CALL_TIMEOUT_MS };
    struct tenure_reply reply;
    while (!tenure_client_call(leaver->client, &request, &reply) &&
           (reply.status == 0 || reply.status >= 500) && pause_within_time(leaver))
        tenure_reply_free(&reply);

    bool is_out =
        g_str_equal(reply.code, "host_forgotten") || g_str_equal(reply.code, "unknown_host");
    json_t *answer = is_out ? json_object() : reply.status == 200 ? json_incref(reply.json) : NULL;
    if (!answer)
        agent_fail(error, "cannot leave: %s", reply.error);
    tenure_reply_free(&reply);
    return answer;
}

static bool drain(struct leaver *leaver, GError **error)
{
    int64_t deadline_ms = leaver->options->leave_deadline_ms;
    json_auto_t *hold = json_pack("{ss ss sb so*}", "hold", HOLD, "reason", "tenure-agent --leave",
                                  "move", true, "deadline_seconds",
                                  deadline_ms < 0 ? NULL : json_real((double)deadline_ms / 1000));
    json_auto_t *host = ask(leaver, "drain", hold, error);
    if (field_flag(host, "barred"))
        return agent_fail(error, "cannot leave: an operator has fenced this host; it is draining, "
                                 "and can leave after `tenure unfence`");
    return host != NULL;
}

static const char *explain_wait(const char *word)
{
    static const char *const words[][2] = {
        { "end", "is a keep sandbox, which does not move" },
        { "room", "fits on no other host" },
        { "member", "waits for another member of its group" },
        { "brake", "waits for the brake to be released" },
        { "host", "waits for this host's agent" },
        { "operator", "is an orphan, which an operator must adopt or stop" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_strcmp0(word, words[i][0]) == 0)
            return words[i][1];
    return "is still here";
}

static bool give_up(const struct leaver *leaver, const json_t *left, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    size_t i;
    const json_t *wait;
    json_array_foreach (json_object_get(left, "waits"), i, wait) {
        g_string_append_printf(lines, "  %s %s\n", field_text(wait, "sandbox_id"),
                               explain_wait(field_text(wait, "waits_for")));
    }
    return agent_fail(
        error,
        "this host has not left; sandboxes that remain: %lld\n%s"
        "It is still draining. Try again, with --leave-deadline to stop what remains, "
        "or stay with `tenure undrain %s --hold " HOLD "`",
        (long long)field_integer(left, "copies"), lines->str, leaver->state->id);
}

static bool await_empty(struct leaver *leaver, GError **error)
{
    for (json_int_t told = 0;;) {
        json_auto_t *left = ask(leaver, "leave", NULL, error);
        json_int_t copies = field_integer(left, "copies");
        if (!copies)
            return left != NULL;
        if (copies != told)
            log_info("waiting for sandboxes to go", "remaining", LOG_INT(copies));
        told = copies;
        if (!pause_within_time(leaver))
            return give_up(leaver, left, error);
    }
}

static bool stop_agent(struct leaver *leaver, GError **error)
{
    for (pid_t told = 0, agent; !state_take_over(leaver->state, &agent);) {
        if (agent > 0 && agent != told && kill(agent, LEAVE_SIGNAL) < 0 && errno != ESRCH)
            return agent_fail(error, "cannot stop the agent: %s", g_strerror(errno));
        told = agent;
        if (!pause_within_time(leaver))
            return agent_fail(error,
                              "this host is empty, but has not left: its agent will not stop");
    }
    return true;
}

static bool depart(struct leaver *leaver, GError **error)
{
    if (!drain(leaver, error) || !await_empty(leaver, error))
        return false;
    /* An empty host is worth finishing with, however little of the time is left. */
    leaver->until_ms = monotonic_ms() + LAST_STEPS_MS;
    if (!stop_agent(leaver, error))
        return false;
    json_auto_t *nothing = json_object(), *left = ask(leaver, "leave", nothing, error);
    if (!left)
        return false;
    credential_discard(leaver->state);
    log_info(
        json_is_false(json_object_get(left, "forgotten"))
            ? "this host has left, and stays listed until its stopped sandboxes have room elsewhere"
            : "this host has left");
    return true;
}

static int connect_and_leave(const struct agent_options *options, struct state_dir *state,
                             GError **error)
{
    g_autofree char *token = credential_read(options, state, error);
    struct leaver leaver = { options, state,
                             token ? credential_connect(options, token, error) : NULL,
                             monotonic_ms() + MAX(options->leave_deadline_ms, 0) +
                                 options->leave_timeout_ms };
    if (!leaver.client)
        return EXIT_MISUSE;
    pid_t agent;
    if (!credential_must_join(token))
        depart(&leaver, error);
    else if (state_take_over(state, &agent))
        log_info("this host has not joined, or has left already");
    else
        agent_fail(error,
                   "cannot leave: the agent is running, but %s has no token of this host's "
                   "own; try again once it has joined, or stop it",
                   state->secrets);
    tenure_client_free(leaver.client);
    return *error ? EXIT_FAILURE : EXIT_SUCCESS;
}

int leave_fleet(const struct agent_options *options, GError **error)
{
    struct state_dir state;
    int status = state_visit(&state, options->state_dir, options->id, error)
                     ? connect_and_leave(options, &state, error)
                     : EXIT_MISUSE;
    state_close(&state);
    return status;
}
