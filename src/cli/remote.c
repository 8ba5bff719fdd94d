#include "cli/remote.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/api_limits.h"
#include "base/id.h"
#include "cli/output.h"
#include "cli/signals.h"

enum { STATUS_ANSWER_MS = 2000 };

/* Whose client this thread has made, for a complaint that needs to ask for more. */
static _Thread_local const struct invocation *connected;

static char *read_token(const struct invocation *invocation)
{
    const char *path = flag_text(invocation, "token-file");
    if (!path)
        return g_strdup(getenv("TENURE_TOKEN"));
    char *token;
    GError *error = NULL;
    if (!g_file_get_contents(path, &token, NULL, &error))
        quit(EXIT_MISUSE, "--token-file: %s", error->message);
    return token;
}

struct tenure_client *remote_client(struct invocation *invocation)
{
    if (invocation->client)
        return invocation->client;
    g_autofree char *token = read_token(invocation);
    struct tenure_endpoint endpoint = {
        .urls = flag_given(invocation, "url") ? flag_text(invocation, "url") : DEFAULT_URL,
        .token = token && g_str_has_prefix(token, "\xef\xbb\xbf") ? token + 3 : token,
        .ca_file = flag_text(invocation, "ca-file"),
    };
    char error[TENURE_ERROR_SIZE];
    invocation->client = tenure_client_new(&endpoint, error);
    if (!invocation->client)
        quit(EXIT_MISUSE, "%s", error);
    connected = invocation;
    return invocation->client;
}

bool refusal_is_final(const struct tenure_reply *reply)
{
    return json_is_false(json_object_get(reply->json, "retryable"));
}

bool failure_may_pass(const struct tenure_reply *reply)
{
    return !refusal_is_final(reply) &&
           (reply->status == 0 || reply->status == 429 || reply->status >= 500);
}

/* A controller of Tenure 0.1.0 has no code of its own for a route or a field that it lacks. */
static bool is_from_older_controller(const struct tenure_reply *reply)
{
    return reply->status == 405 ||
           (reply->status == 404 && g_str_has_prefix(reply->error, "there is no route")) ||
           (reply->status == 400 && g_str_has_prefix(reply->error, "unknown field"));
}

bool refusal_lacks_streams(const struct tenure_reply *reply)
{
    static const char *const codes[] = { "unsupported", "no_stream", "too_many_streams",
                                         "upgrade_required", NULL };
    return is_from_older_controller(reply) || g_strv_contains(codes, reply->code);
}

static const char *hint(const struct tenure_reply *reply)
{
    if (reply->unsent && strstr(reply->error, "certificate"))
        return "it must be in date and name the URL's host; TENURE_CA_FILE or --ca-file names a "
               "private authority";
    if (reply->unsent)
        return "is it running? TENURE_URL or --url names another controller";
    if (reply->status == 401)
        return "give a token in TENURE_TOKEN or with --token-file";
    if (strcmp(reply->code, "no_eligible_host") == 0)
        return refusal_is_final(reply)
                   ? "`tenure templates` lists what hosts offer (a new one can take a moment), and "
                     "`tenure why` with the same flags gives each host's verdict"
                   : "`tenure why` with the same flags gives each host's verdict";
    if (strcmp(reply->code, "quota_exceeded") == 0)
        return g_str_equal(text_or_empty(reply->json, "limit"), "disk_mb")
                   ? "`tenure project` shows its limits and use; the kept files of ended sandboxes "
                     "count too, until `tenure rm --files` frees them"
                   : "`tenure project` shows its limits and use";
    if (is_from_older_controller(reply))
        return "the controller is too old for this; upgrade it";
    if (strcmp(reply->code, "not_confirmed") == 0)
        return "until the host confirms, the sandbox may end at its old time; this is safe to "
               "repeat";
    return NULL;
}

/* The sandbox that a `not_running` names, as it is now; or NULL. */
static json_t *find_refused_sandbox(const struct tenure_reply *reply)
{
    g_auto(GStrv) words = g_strsplit(reply->error, " ", 3);
    if (!connected || !g_str_equal(reply->code, "not_running") || g_strv_length(words) < 3 ||
        !g_str_equal(words[0], "sandbox") || !is_id(words[1]))
        return NULL;
    g_autofree char *path = sandbox_path(words[1], "");
    struct tenure_request request = { .path = path, .timeout_ms = STATUS_ANSWER_MS };
    g_auto(Reply) found = { 0 };
    return tenure_client_call(connected->client, &request, &found) ? json_incref(found.json) : NULL;
}

static void complain_of_status(const json_t *sandbox)
{
    const char *id = text_or_empty(sandbox, "id"), *status = text_or_empty(sandbox, "status");
    bool has_ended = json_object_get(sandbox, "ended_at") != NULL;
    if (has_ended)
        complain("sandbox %s has ended (not_running)", id);
    else
        complain("sandbox %s is %s (not_running)", id,
                 g_str_equal(status, "running") ? "running now, but was not" : status);
    if (g_str_equal(status, "paused"))
        complain("`tenure resume %s` lets it run again", id);
    else if (has_ended && g_str_equal(connected->subcommand->name, "cp"))
        complain("after the end, files can only be fetched, from one created with --keep-files");
    else
        complain("`tenure why %s` says more", id);
}

void remote_complain(const char *subject, const struct tenure_reply *reply)
{
    json_auto_t *sandbox = find_refused_sandbox(reply);
    if (sandbox) {
        complain_of_status(sandbox);
        return;
    }
    g_autofree char *code = *reply->code ? g_strdup_printf(" (%s)", reply->code) : g_strdup("");
    complain("%s%s%s%s", subject ? subject : "", subject ? ": " : "", reply->error, code);
    if (hint(reply))
        complain("%s", hint(reply));
}

int remote_failure_status(const char *what, const struct tenure_reply *reply)
{
    if (interruption)
        return EXIT_SIGNAL_BASE + interruption;
    if (!what || !refusal_lacks_streams(reply)) {
        remote_complain(NULL, reply);
        return reply->status == 400 ? EXIT_MISUSE : EXIT_FAILURE;
    }
    g_autofree char *subject = g_strconcat(what, " needs streams", NULL);
    if (is_from_older_controller(reply))
        complain("%s, which this controller lacks; upgrade it", subject);
    else
        remote_complain(subject, reply);
    return EXIT_FAILURE;
}

void remote_quit(const struct tenure_reply *reply)
{
    _exit(remote_failure_status(NULL, reply));
}

static json_t *object_of(const struct tenure_reply *reply)
{
    return reply->json ? json_incref(reply->json) : json_object();
}

json_t *remote_ask(struct invocation *invocation, const char *method, const char *path,
                   const json_t *body)
{
    struct tenure_request request = { .method = method, .path = path, .json = body };
    g_auto(Reply) reply = { 0 };
    if (!tenure_client_call(remote_client(invocation), &request, &reply))
        remote_quit(&reply);
    return object_of(&reply);
}

json_t *remote_ask_stream(struct invocation *invocation, const char *what, const char *method,
                          const char *path, const json_t *body)
{
    struct tenure_request request = { method, path, body, .timeout_ms = STREAM_ANSWER_MS };
    g_auto(Reply) reply = { 0 };
    if (!tenure_client_call(remote_client(invocation), &request, &reply))
        _exit(remote_failure_status(what, &reply));
    return object_of(&reply);
}

json_t *remote_try(struct invocation *invocation, const char *subject,
                   const struct tenure_request *request)
{
    g_auto(Reply) reply = { 0 };
    if (tenure_client_call(remote_client(invocation), request, &reply))
        return object_of(&reply);
    remote_complain(subject, &reply);
    return NULL;
}

struct awaited_reply {
    struct tenure_reply reply;
    bool has_come;
};

static void on_reply(void *context, const struct tenure_reply *reply)
{
    *(struct awaited_reply *)context = (struct awaited_reply){ *reply, true };
    json_incref(reply->json);
}

struct tenure_reply remote_call_until_signal(struct tenure_client *client,
                                             const struct tenure_request *request, int linger_ms)
{
    struct awaited_reply awaited = { 0 };
    struct tenure_request watched = *request;
    watched.done = on_reply;
    watched.context = &awaited;
    struct tenure_call *call = tenure_client_send(client, &watched);
    if (!call)
        quit(EXIT_FAILURE, "out of memory");
    for (int64_t until_ms = INT64_MAX; !awaited.has_come && tenure_now_ms() < until_ms;) {
        poll(&(struct pollfd){ tenure_client_fd(client), POLLIN }, 1, SIGNAL_CHECK_MS);
        tenure_client_step(client);
        if (interruption)
            until_ms = MIN(until_ms, tenure_now_ms() + linger_ms);
    }
    if (!awaited.has_come)
        tenure_call_cancel(call);
    return awaited.reply;
}

json_t *remote_find(struct invocation *invocation, const char *path)
{
    struct tenure_request request = { .path = path };
    g_auto(Reply) reply = { 0 };
    if (tenure_client_call(remote_client(invocation), &request, &reply))
        return object_of(&reply);
    if (reply.status != 404)
        remote_quit(&reply);
    return NULL;
}

/* A page that is bounded by bytes may be short, so only the cursor tells. That of the events is
 * never null: it stands still once there are no more. */
bool listing_goes_on(const json_t *page, const json_t *after)
{
    json_t *next = json_object_get(page, "next");
    return next && !json_is_null(next) && !json_equal(next, after);
}

json_t *remote_list(struct invocation *invocation, const char *path, json_t *filters)
{
    json_t *items = json_array();
    json_auto_t *query = json_pack("{si}", "limit", PAGE_MAX);
    json_object_update(query, filters);
    for (;;) {
        g_autofree char *page_path = query_path(path, query);
        json_auto_t *page = remote_ask(invocation, "GET", page_path, NULL);
        json_array_extend(items, json_object_get(page, "items"));
        if (!listing_goes_on(page, json_object_get(query, "after")))
            return items;
        json_object_set(query, "after", json_object_get(page, "next"));
    }
}

static char *id_path(const char *collection, const char *kind, const char *id, const char *suffix)
{
    if (!is_id(id))
        quit(EXIT_MISUSE, "\"%s\" is not %s id: those are up to 128 letters, digits and . _ -", id,
             kind);
    return g_strconcat(collection, id, suffix, NULL);
}

char *host_path(const char *id, const char *suffix)
{
    return id_path("/v1/agents/", "a host", id, suffix);
}

char *sandbox_path(const char *id, const char *suffix)
{
    return id_path("/v1/sandboxes/", "a sandbox", id, suffix);
}

void require_sandbox_ids(char **ids)
{
    for (; *ids; ids++)
        g_free(sandbox_path(*ids, ""));
}

char *exec_path(const char *sandbox, const char *id, const char *suffix)
{
    g_autofree char *execs = sandbox_path(sandbox, "/execs/");
    return id_path(execs, "an exec", id, suffix);
}

char *project_path(const char *name)
{
    return id_path("/v1/projects/", "a project", name, "");
}

static char *query_value(json_t *value)
{
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (!json_is_object(value))
        return json_dumps(value, JSON_ENCODE_ANY);
    GString *pairs = g_string_new(NULL);
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        g_string_append_printf(pairs, "%s%s=%s", pairs->len ? "," : "", key,
                               text_or_empty(value, key));
    return g_string_free(pairs, FALSE);
}

char *query_path(const char *path, json_t *query)
{
    GString *whole = g_string_new(path);
    const char *name, *separator = "?";
    json_t *value;
    json_object_foreach (query, name, value) {
        g_autofree char *text = query_value(value);
        g_string_append_printf(whole, "%s%s=", separator, name);
        g_string_append_uri_escaped(whole, text, NULL, FALSE);
        separator = "&";
    }
    return g_string_free(whole, FALSE);
}
