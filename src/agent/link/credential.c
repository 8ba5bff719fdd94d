#include "agent/link/credential.h"

#include "base/json.h"
#include "base/log.h"

#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { JOIN_TIMEOUT_MS = 10000 };

static char *kept_path(const struct state_dir *state)
{
    return g_strdup_printf("%s/token-%s", state->secrets, state->id);
}

static bool is_one_word(const char *text)
{
    const char *end = text;
    while (g_ascii_isgraph(*end))
        end++;
    return end > text && !*end;
}

static char *read_token(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    char *token = g_strstrip(text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? 3 : 0));
    if (!is_one_word(token)) {
        agent_fail(error, "%s must hold one token and nothing else", path);
        return NULL;
    }
    return g_strdup(token);
}

bool credential_must_join(const char *token)
{
    return g_str_has_prefix(token, "tenure_join_");
}

char *credential_read_given(const struct agent_options *options, GError **error)
{
    return options->token_file ? read_token(options->token_file, error) : g_strdup("");
}

char *credential_read(const struct agent_options *options, const struct state_dir *state,
                      GError **error)
{
    g_autofree char *given = credential_read_given(options, error);
    g_autofree char *kept = kept_path(state);
    if (given && (!*given || credential_must_join(given)) && g_file_test(kept, G_FILE_TEST_EXISTS))
        return read_token(kept, error);
    return g_steal_pointer(&given);
}

bool credential_keep(const struct state_dir *state, const char *token, GError **error)
{
    g_autofree char *kept = kept_path(state);
    if (!state_write_durably(kept, token, error))
        return false;
    log_info("joined, and kept this host's own token", "path", kept);
    return true;
}

void credential_discard(const struct state_dir *state)
{
    g_autofree char *kept = kept_path(state);
    unlink(kept);
}

struct tenure_client *credential_connect(const struct agent_options *options, const char *token,
                                         GError **error)
{
    char fault[TENURE_ERROR_SIZE];
    struct tenure_endpoint endpoint = { options->controller, token, options->ca_file };
    struct tenure_client *client = tenure_client_new(&endpoint, fault);
    if (!client)
        agent_fail(error, "%s", fault);
    return client;
}

char *credential_join(struct tenure_client *client, const struct state_dir *state, GError **error)
{
    g_autofree char *route = g_strdup_printf("/v1/agents/%s/join", state->id);
    json_t *body = json_pack("{ss}", "holder", state->holder);
    struct tenure_request request = { .path = route, .json = body, .timeout_ms = JOIN_TIMEOUT_MS };
    struct tenure_reply reply;
    bool joined = tenure_client_call(client, &request, &reply);
    g_autofree char *token = joined ? g_strdup(field_text(reply.json, "token")) : NULL;

    /* A 409 passes once the id's last host is gone, or an operator has seen to it. */
    if (reply.status >= 400 && reply.status < 500 && reply.status != 409)
        agent_fail(error, "the controller refused to let this host join: %s", reply.error);
    else if (!token)
        log_warn("cannot join yet", "reason", reply.error);
    else if (!credential_keep(state, token, error))
        g_clear_pointer(&token, g_free);

    tenure_reply_free(&reply);
    json_decref(body);
    return g_steal_pointer(&token);
}
