/* tenure create, ls, extend, rm, pause, resume and confirm-stopped. */
#include "cli/subcommands/sandboxes.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "cli/remote.h"
#include "cli/signals.h"
#include "cli/subcommands/table.h"
#include "cli/subcommands/wait.h"
#include "cli/views.h"

enum { END_WAIT_MS = 15000, END_LOOK_MS = 50 };

const struct flag demand_flags[] = {
    { "template", FLAG_TEXT, "NAME", "The template; run and create default to base", "template",
      .alias = "-t" },
    { "cpu", FLAG_NUMBER, "N", "CPUs; may be fractional", "cpu" },
    { "memory-mb", FLAG_NUMBER, "N", "Memory in MB", "memory_mb" },
    { "disk-mb", FLAG_NUMBER, "N", "Disk in MB (default: the template's, or no limit)", "disk_mb" },
    { "resource", FLAG_AMOUNTS, "NAME=N", "A custom resource, such as gpu=1", "resources" },
    { "region", FLAG_TEXT, "REGION", "Only on a host in this region", "region" },
    { "label", FLAG_LABELS, "K=V", "Only on a host with this label", "labels" },
    { "group", FLAG_TEXT, "NAME", "The group that it belongs to", "group" },
    { "spread", FLAG_TEXT, "host|region|LABEL", "What it may not share with others of its group",
      "spread" },
    { "require", FLAG_NAMES, "FEATURE", "Only on a host with this feature, such as memory_limit",
      "features" },
    { "keep-files", FLAG_DURATION, "DURATION", "Keep its files readable this long after it ends",
      "keep_files_seconds" },
    { "port", FLAG_PORTS, "PORT", "Publish this TCP port on its host", "ports" },
    { "stream-memory", FLAG_SWITCH, NULL, "Only on a host that streams memory", "stream_memory" },
    { NULL },
};

const struct flag job_flags[] = {
    { "queue", FLAG_DURATION, "DURATION", "Let it wait this long for room, or for its quota",
      "queue_seconds" },
    { "priority", FLAG_INTEGER, "N", "In its project's queue, the highest goes first (default: 0)",
      "priority" },
    { "metadata", FLAG_PAIRS, "K=V", "A note of your own, for ls and usage to go by", "metadata" },
    { NULL },
};

const struct flag create_flags[] = {
    { "id", FLAG_TEXT, "ID", "Its id; repeating a create with one id makes one sandbox", "id" },
    { "env", FLAG_PAIRS, "K=V", "A variable in its environment", "env", .alias = "-e" },
    { "restart", FLAG_TEXT, "never|on_failure|always", "When to start its main process again",
      "restart" },
    { "stop-grace", FLAG_DURATION, "DURATION", "How long it has after SIGTERM (default: 5s)",
      "stop_grace_seconds" },
    { "ttl", FLAG_DURATION, "DURATION", "End it this long after it starts", "ttl_seconds" },
    { "persistent", FLAG_SWITCH, NULL, "Give it no time limit", "persistent" },
    { "on-host-loss", FLAG_TEXT, "keep|replace", "What becomes of it if its host is lost",
      "on_host_loss" },
    { "replace-when", FLAG_TEXT, "WHEN", "With replace: frozen (the default), confirmed or silent",
      "replace_when" },
    { "grace", FLAG_DURATION, "DURATION", "How long a lost host is waited for", "grace_seconds" },
    { NULL },
};

const struct flag ls_flags[] = {
    { "all", FLAG_SWITCH, NULL, "Include those that have ended", .alias = "-a" },
    { "quiet", FLAG_SWITCH, NULL, "Print only ids", .alias = "-q" },
    { "status", FLAG_TEXT, "STATUS", "Only those with this status", "status" },
    { "host", FLAG_TEXT, "HOST", "Only those on this host", "owner_agent_id" },
    { "template", FLAG_TEXT, "NAME", "Only those of this template", "template" },
    { "region", FLAG_TEXT, "REGION", "Only those that asked for this region", "region" },
    { "group", FLAG_TEXT, "NAME", "Only the members of this group", "group" },
    { "project", FLAG_TEXT, "PROJECT", "Only those of this project", "project" },
    { "metadata", FLAG_LABELS, "K=V", "Only those with this metadata", "metadata" },
    { "search", FLAG_TEXT, "TEXT", "Only those whose id has this in it, in either case", "search" },
    { NULL },
};

const struct flag rm_flags[] = {
    { "files", FLAG_SWITCH, NULL, "Also free the files that --keep-files keeps" },
    { NULL },
};

const struct flag confirm_stopped_flags[] = {
    { "reason", FLAG_TEXT, "TEXT", "Why, for the history", "reason" },
    { "fencing-token", FLAG_NUMBER, "TOKEN", "Only if this is still its copy", "fencing_token" },
    { NULL },
};

json_t *sandbox_request(const struct invocation *invocation)
{
    g_autofree char *id = g_uuid_string_random();
    json_t *request = json_pack("{ss ss}", "id", id, "template", "base");
    json_object_update_new(request, flag_fields(invocation));
    return request;
}

void require_text_arguments(char **arguments)
{
    for (char **argument = arguments; *argument; argument++)
        if (!g_utf8_validate(*argument, -1, NULL))
            quit(EXIT_MISUSE, "the argument \"%s\" is not UTF-8 text", *argument);
}

bool create_is_in_doubt(const struct tenure_reply *reply)
{
    if (refusal_is_final(reply))
        return false;
    return (reply->status == 0 && !reply->unsent) || strcmp(reply->code, "outcome_unknown") == 0;
}

int create_main(struct invocation *invocation)
{
    json_auto_t *body = sandbox_request(invocation);
    char **arguments = operands_from(invocation, 0);
    require_text_arguments(arguments);
    if (*arguments)
        json_object_set_new(body, "command", word_list(arguments));

    struct tenure_request request = { .path = "/v1/sandboxes",
                                      .json = body,
                                      .timeout_ms = CREATE_TIMEOUT_MS };
    g_auto(Reply) reply = { 0 };
    for (int tries = 1; !tenure_client_call(remote_client(invocation), &request, &reply); tries++) {
        if (tries == 1 && create_is_in_doubt(&reply))
            complain("no word of sandbox %s yet; asking again", text_or_empty(body, "id"));
        if (tries == CREATE_TRIES || !create_is_in_doubt(&reply))
            remote_quit(&reply);
        tenure_reply_free(&reply);
    }
    const char *status = text_or_empty(reply.json, "status");
    if (reply.status == 200 && !g_str_equal(status, "running"))
        complain("sandbox %s was created before, and is now %s", text_or_empty(body, "id"), status);
    if (reply.status == 202 && !sandbox_tell_why_queued(invocation, text_or_empty(body, "id")))
        complain("sandbox %s is %s; `tenure why` with its id says more", text_or_empty(body, "id"),
                 g_str_equal(status, "queued") ? "queued" : "still waiting for a host to start it");
    if (invocation->json)
        print_json(reply.json);
    else
        say("%s", text_or_empty(reply.json, "id"));
    return EXIT_SUCCESS;
}

int ls_main(struct invocation *invocation)
{
    json_auto_t *filters = flag_fields(invocation);
    if (!flag_given(invocation, "all") && !flag_given(invocation, "status"))
        json_object_set_new(filters, "ended", json_false());
    json_auto_t *sandboxes = remote_list(invocation, "/v1/sandboxes", filters);
    if (invocation->json)
        print_json(sandboxes);
    else if (!flag_given(invocation, "quiet"))
        print_table(stdout, sandbox_columns, sandboxes);
    else
        for (size_t i = 0; i < json_array_size(sandboxes); i++)
            say("%s", text_or_empty(json_array_get(sandboxes, i), "id"));
    return EXIT_SUCCESS;
}

int extend_main(struct invocation *invocation)
{
    g_autofree char *path = sandbox_path(operand(invocation, 0), "/lifecycle");
    int64_t duration_ms;
    if (!duration_parse(operand(invocation, 1), &duration_ms))
        quit(EXIT_MISUSE, "extend needs a duration with a unit, such as 30s or 5m, not \"%s\"",
             operand(invocation, 1));
    json_auto_t *body = json_pack("{sf}", "expires_in_seconds", (double)duration_ms / 1000);
    struct tenure_request request = { "PATCH", path, body, .timeout_ms = HOST_ANSWER_TIMEOUT_MS };
    g_auto(Reply) reply = { 0 };
    if (!tenure_client_call(remote_client(invocation), &request, &reply))
        remote_quit(&reply);
    if (invocation->json)
        print_json(reply.json);
    else
        say("%s ends in %s", operand(invocation, 0), DURATION_TEXT(duration_ms));
    return EXIT_SUCCESS;
}

/* One failure does not keep the others from being tried. */
static int for_each_sandbox(struct invocation *invocation, const char *method, const char *suffix,
                            const json_t *body)
{
    require_sandbox_ids(operands_from(invocation, 0));

    json_auto_t *done = json_array();
    for (char **id = operands_from(invocation, 0); *id; id++) {
        g_autofree char *path = sandbox_path(*id, suffix);
        struct tenure_request request = { .method = method, .path = path, .json = body };
        json_t *sandbox = remote_try(invocation, *id, &request);
        if (!sandbox)
            continue;
        json_object_set_new(sandbox, "id", json_string(*id));
        json_array_append_new(done, sandbox);
        if (!invocation->json)
            say("%s", *id);
    }
    if (invocation->json)
        print_json(done);
    return json_array_size(done) == invocation->operands->len ? EXIT_SUCCESS : EXIT_FAILURE;
}

json_t *sandbox_await_end(struct tenure_client *client, const char *id)
{
    g_autofree char *path = sandbox_path(id, "");
    struct tenure_request request = { .path = path, .timeout_ms = END_WAIT_MS };
    for (int64_t until_ms = tenure_now_ms() + END_WAIT_MS;; g_usleep(END_LOOK_MS * 1000)) {
        g_auto(Reply) reply = { 0 };
        if (!tenure_client_call(client, &request, &reply))
            return NULL;
        if (json_object_get(reply.json, "ended_at"))
            return json_incref(reply.json);
        int64_t grace_ms = field_ms(reply.json, "stop_grace_seconds", 0);
        if (interruption || tenure_now_ms() >= until_ms + grace_ms)
            return NULL;
    }
}

/* Whatever fails here shows when the files cannot be freed. */
static void end_sandboxes(struct invocation *invocation)
{
    require_sandbox_ids(operands_from(invocation, 0));
    for (char **id = operands_from(invocation, 0); *id; id++) {
        g_autofree char *path = sandbox_path(*id, "");
        struct tenure_request request = { "DELETE", path };
        g_auto(Reply) reply = { 0 };
        if (tenure_client_call(remote_client(invocation), &request, &reply))
            json_decref(sandbox_await_end(remote_client(invocation), *id));
    }
}

int rm_main(struct invocation *invocation)
{
    if (!flag_given(invocation, "files"))
        return for_each_sandbox(invocation, "DELETE", "", NULL);
    end_sandboxes(invocation);
    return for_each_sandbox(invocation, "DELETE", "/kept-files", NULL);
}

int pause_main(struct invocation *invocation)
{
    return for_each_sandbox(invocation, "POST", "/pause", NULL);
}

int resume_main(struct invocation *invocation)
{
    return for_each_sandbox(invocation, "POST", "/resume", NULL);
}

static void ask_before_confirming(struct invocation *invocation)
{
    json_auto_t *sandboxes = json_array();
    for (char **id = operands_from(invocation, 0); *id; id++) {
        g_autofree char *path = sandbox_path(*id, "");
        json_t *sandbox = remote_find(invocation, path);
        if (!sandbox)
            quit(EXIT_FAILURE, "there is no sandbox %s, so nothing was changed", *id);
        json_array_append_new(sandboxes, sandbox);
    }
    static const struct column columns[] = {
        { "SANDBOX", "id" },
        { "STATUS", "status" },
        { "HOST", "owner_agent_id" },
        { "DETAIL", "detail" },
        { NULL },
    };
    print_table(stderr, columns, sandboxes);
    fputs(
        "\nThey will count as stopped, and one that is being moved will start elsewhere, at once.\n"
        "If that one is in fact still running, so will two copies of it.\n",
        stderr);
    size_t count = json_array_size(sandboxes);
    g_autofree char *question =
        g_strdup_printf("This affects %zu sandbox%s. Go on?", count, count == 1 ? "" : "es");
    require_consent(question);
}

int confirm_stopped_main(struct invocation *invocation)
{
    if (!flag_given(invocation, "yes"))
        ask_before_confirming(invocation);
    json_auto_t *body = flag_fields(invocation);
    return for_each_sandbox(invocation, "POST", "/confirm-stopped", body);
}
