/* tenure why, which answers two questions. Given the flags of a request, it has the controller
 * judge every host without placing anything, and prints the verdicts. Given an id, it prints
 * that host or sandbox with the events that led to its present state, and a waiting
 * sandbox's place in the queue. A client token may not see hosts, and gets the rest. */
#include <stdlib.h>

#include "cli/remote.h"
#include "cli/subcommands/table.h"
#include "cli/views.h"

enum { DEFAULT_LIMIT = 1000, DEFAULT_HISTORY = 50, HOSTS_LOOKED_UP = 20 };

const struct flag why_flags[] = {
    { "on-host-loss", FLAG_TEXT, "keep|replace", "With replace, the host must be able to freeze",
      "on_host_loss" },
    { "replace-when", FLAG_TEXT, "WHEN", "With confirmed or silent, it need not be",
      "replace_when" },
    { "limit", FLAG_NUMBER, "N", "Show at most this many hosts (default: 1000) or events (50)" },
    { "check", FLAG_SWITCH, NULL, "Exit with 1 if the request would be refused" },
    { NULL },
};

static const struct column verdict_columns[] = {
    { "HOST", "id" },
    { "VERDICT", "verdict",
      .alarming = "draining|stale_heartbeat|expired_lease|cannot_start|constraint|"
                  "missing_feature|missing_artifact|spread|insufficient_capacity|kept_room" },
    { "SCORE", "score" },
    { "DETAIL", "detail" },
    { NULL },
};

static void print_explanation(const json_t *explanation)
{
    json_t *hosts = json_object_get(explanation, "hosts"), *count;
    double unshown = field_number(explanation, "eligible") - (double)json_array_size(hosts);
    const char *reason;
    json_object_foreach (json_object_get(explanation, "excluded"), reason, count)
        unshown += json_number_value(count);

    if (json_array_size(hosts) > 0) {
        print_table(stdout, verdict_columns, hosts);
        say_blank();
    }
    g_autofree char *excluded = cell_plain(explanation, "excluded");
    g_autofree char *counts = cell_counts(explanation, "excluded");
    if (!hosts)
        say("Hosts excluded: %s", counts);
    else if (unshown > 0)
        say("%.0f more hosts are not shown. Excluded in all: %s", unshown, excluded);
    /* Last, so that it stays on the screen under a thousand hosts. */
    g_autofree char *summary = explanation_summary(explanation);
    say("This request %s", summary);
}

/* A host that withholds a faulty template looks like one that never had it. Its record tells them
 * apart, at a request for each, so only the nearest misses are looked up. */
static void add_template_faults(struct invocation *invocation, json_t *explanation)
{
    const char *template = flag_text(invocation, "template");
    size_t index, looked_up = 0;
    json_t *verdict;
    json_array_foreach (json_object_get(explanation, "hosts"), index, verdict) {
        if (!template || !g_str_equal(text_or_empty(verdict, "verdict"), "missing_artifact") ||
            looked_up++ >= HOSTS_LOOKED_UP)
            continue;
        g_autofree char *path = host_path(text_or_empty(verdict, "id"), "");
        json_auto_t *host = remote_find(invocation, path);
        const char *fault = text_or_empty(json_object_get(host, "template_faults"), template);
        if (*fault)
            json_object_set_new(verdict, "detail",
                                json_sprintf("withholds template %s: %s", template, fault));
    }
}

static json_t *describe_bar(const json_t *verdict, const json_t *standing)
{
    const json_t *bar = json_object_get(standing, "bar");
    const char *actor = field_text(bar, "actor"), *reason = field_text(bar, "reason");
    if (g_str_equal(text_or_empty(bar, "cause"), "power_fence"))
        actor = "power fencing";
    bool is_the_cause = g_str_equal(text_or_empty(verdict, "verdict"), "expired_lease");
    return json_sprintf("%s%swas %s by %s%s%s",
                        is_the_cause ? "" : text_or_empty(verdict, "detail"),
                        is_the_cause ? "" : ", and ",
                        field_flag(standing, "confirmed_dead") ? "confirmed dead" : "fenced",
                        actor ? actor : "an operator", reason ? ": " : "", reason ? reason : "");
}

/* A verdict does not say who barred a host, or why. A controller of Tenure 0.1.0 cannot add it. */
static void add_bars(struct invocation *invocation, json_t *explanation)
{
    json_t *verdicts = json_object_get(explanation, "hosts"), *item;
    if (json_array_size(verdicts) == 0)
        return;
    struct tenure_request request = { .path = "/v1/standing?fenced=true&limit=1000" };
    g_auto(Reply) reply = { 0 };
    if (!tenure_client_call(remote_client(invocation), &request, &reply))
        return;
    json_auto_t *barred = json_object();
    size_t index;
    json_array_foreach (json_object_get(reply.json, "items"), index, item)
        if (field_flag(item, "barred"))
            json_object_set(barred, text_or_empty(item, "id"), item);
    json_array_foreach (verdicts, index, item) {
        const json_t *standing = json_object_get(barred, text_or_empty(item, "id"));
        if (standing)
            json_object_set_new(item, "detail", describe_bar(item, standing));
    }
}

/* A client token may not have each host's verdict, so it gets a dry run in its own project. */
static json_t *ask_for_explanation(struct invocation *invocation)
{
    json_auto_t *request = flag_fields(invocation);
    g_autofree char *path =
        g_strdup_printf("/v1/explain?limit=%.0f", flag_number(invocation, "limit", DEFAULT_LIMIT));
    g_auto(Reply) reply = { 0 };
    if (tenure_client_call(remote_client(invocation),
                           &(struct tenure_request){ "POST", path, request }, &reply))
        return json_incref(reply.json);
    if (reply.status != 403)
        remote_quit(&reply);
    json_object_set_new(request, "dry_run", json_true());
    return remote_ask(invocation, "POST", "/v1/schedule", request);
}

static int explain_request(struct invocation *invocation)
{
    json_auto_t *explanation = ask_for_explanation(invocation);
    if (invocation->json) {
        print_json(explanation);
    } else {
        add_template_faults(invocation, explanation);
        add_bars(invocation, explanation);
        print_explanation(explanation);
    }
    bool refused = !*text_or_empty(explanation, "owner_agent_id") ||
                   json_object_get(explanation, "over_quota");
    return refused && flag_given(invocation, "check") ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A host and a sandbox may have the same id, and either may be gone while its events remain. */
static const struct subject {
    const char *name;
    const char *filter;
    char *(*path)(const char *id, const char *suffix);
    void (*print)(const json_t *record);
    bool is_hidden_from_clients;
} subjects[] = {
    { "host", "agent_id", host_path, print_host, true },
    { "sandbox", "sandbox_id", sandbox_path, print_sandbox },
};

/* NULL unless the record is of a sandbox that waits for a host. It may just have got one. */
static json_t *find_queue_place(struct invocation *invocation, const json_t *record)
{
    if (!field_text(record, "status") || json_object_get(record, "ended_at"))
        return NULL;
    g_autofree char *path = sandbox_path(text_or_empty(record, "id"), "/queue");
    g_auto(Reply) reply = { 0 };
    if (tenure_client_call(remote_client(invocation), &(struct tenure_request){ .path = path },
                           &reply))
        return json_incref(reply.json);
    if (reply.status != 404 && reply.status != 409)
        remote_complain("its place in the queue", &reply);
    return NULL;
}

/* For a `confirmed` sandbox with no place in the queue, which it gets only once the word has come.
 */
static void print_how_to_confirm(const json_t *record)
{
    const char *status = text_or_empty(record, "status");
    const char *host = text_or_empty(record, "owner_agent_id");
    bool is_moving = g_str_equal(status, "stopping") &&
                     g_str_has_prefix(text_or_empty(record, "cause"), "drain_");
    if (!g_str_equal(text_or_empty(record, "replace_when"), "confirmed") ||
        !(is_moving || g_str_equal(status, "lost")))
        return;
    say_blank();
    say("It waits for word that its copy has stopped. If %s cannot report that:", host);
    say("  once you know that the host is off:    tenure confirm-dead %s", host);
    say("  once you know that the copy is gone:   tenure confirm-stopped %s --fencing-token %.0f",
        text_or_empty(record, "id"), field_number(record, "fencing_token"));
    say("  to have power fencing switch it off:   tenure fence-target %s (needs a --fence-command)",
        host);
    say("If the host has rebooted since, only confirm-stopped will do.");
}

/* A host's events include the moves away from it, unless the controller is too old to know how. */
static json_t *ask_for_events(struct invocation *invocation, const struct subject *subject)
{
    g_autofree char *path =
        g_strdup_printf("/v1/events?%s=%s&last=%.0f", subject->filter, operand(invocation, 0),
                        flag_number(invocation, "limit", DEFAULT_HISTORY));
    g_autofree char *fuller = g_strconcat(path, "&departures=true", NULL);
    g_auto(Reply) reply = { 0 };
    if (tenure_client_call(remote_client(invocation), &(struct tenure_request){ .path = fuller },
                           &reply))
        return json_incref(reply.json);
    if (reply.status != 400)
        remote_quit(&reply);
    return remote_ask(invocation, "GET", path, NULL);
}

/* Adds the subject's record and events to the story, or prints them. False if there are none. */
static bool add_history(struct invocation *invocation, const struct subject *subject,
                        json_t *history)
{
    const char *id = operand(invocation, 0);
    g_autofree char *path = subject->path(id, "");
    g_auto(Reply) reply = { 0 };
    bool exists = tenure_client_call(remote_client(invocation),
                                     &(struct tenure_request){ .path = path }, &reply);
    if (reply.status == 403 && subject->is_hidden_from_clients)
        return false;
    if (!exists && reply.status != 404)
        remote_quit(&reply);
    json_t *record = exists ? reply.json : NULL;
    json_auto_t *page = ask_for_events(invocation, subject);
    json_t *events = json_object_get(page, "items");
    if (!record && json_array_size(events) == 0)
        return false;

    json_object_set(history, subject->name, record ? record : json_null());
    json_array_extend(json_object_get(history, "events"), events);
    json_auto_t *place = find_queue_place(invocation, record);
    if (place)
        json_object_set(history, "queue", place);
    if (invocation->json)
        return true;
    if (record)
        subject->print(record);
    else
        say("There is no %s %s any more.", subject->name, id);
    if (place) {
        say_blank();
        print_queue_place(place);
    } else if (record) {
        print_how_to_confirm(record);
    }
    say_blank();
    print_table(stdout, event_columns, events);
    return true;
}

static int explain_history(struct invocation *invocation)
{
    json_auto_t *request = flag_fields(invocation);
    if (json_object_size(request) > 0 || flag_given(invocation, "check"))
        quit(EXIT_MISUSE, "why takes an id or the flags of a request, not both");

    json_auto_t *history = json_pack("{s[]}", "events");
    bool found = false;
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
        found = add_history(invocation, &subjects[i], history) || found;
    if (!found)
        quit(EXIT_FAILURE, "there is no host or sandbox %s", operand(invocation, 0));
    if (invocation->json)
        print_json(history);
    return EXIT_SUCCESS;
}

int why_main(struct invocation *invocation)
{
    return operand(invocation, 0) ? explain_history(invocation) : explain_request(invocation);
}
