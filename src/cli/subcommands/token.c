/* tenure token. With an admin's token it asks the controller. Without one it goes to the database,
 * which is how the first token is made, and how a lost one is replaced. */
#include "cli/subcommands/token.h"

#include <stdlib.h>

#include "base/id.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/database.h"
#include "cli/subcommands/table.h"
#include "store/session.h"
#include "store/token.h"

const struct flag token_flags[] = {
    { "role", FLAG_TEXT, "ROLE", "admin, operator, client, read-only, host or join", "role" },
    { "agent", FLAG_TEXT, "ID", "The host that a host token speaks for", "agent_id" },
    { "project", FLAG_TEXT, "PROJECT", "The project of a client token (default: default)",
      "project" },
    { "name", FLAG_TEXT, "NAME", "What events and `revoke` call it (default: made up)", "name" },
    { "ttl", FLAG_DURATION, "DURATION", "How long it works (default: until it is revoked)",
      "ttl_seconds" },
    { "ephemeral", FLAG_SWITCH, NULL, "Forget this join token's hosts once they are gone and empty",
      "ephemeral" },
    { NULL },
};

static const struct column token_columns[] = {
    { "NAME", "name" },
    { "ROLE", "role" },
    { "HOST", "agent_id" },
    { "PROJECT", "project" },
    { "EPHEMERAL", "ephemeral" },
    { "CREATED", "created_at", cell_ago },
    { "EXPIRES", "expires_at", cell_ago },
    { "REVOKED", "revoked_at", cell_ago },
    { NULL },
};

bool token_goes_to_database(const struct invocation *invocation)
{
    const char *token = g_getenv("TENURE_TOKEN");
    bool has_token = flag_given(invocation, "token-file") || (token && *token);
    return !has_token || flag_given(invocation, "database") || flag_given(invocation, "data-dir");
}

json_t *token_ask_database(const struct invocation *invocation, enum operation_id operation,
                           json_t *item)
{
    g_autofree char *conninfo = database_conninfo(invocation), *error = NULL;
    struct session *session = session_open(conninfo, true, &error);
    if (!session)
        quit(EXIT_FAILURE, "cannot use the database: %s", error);
    json_t *document = session_ask(session, operation, json_incref(item), &error);
    enum refusal refusal = session_refusal(session);
    session_close(session);
    if (refusal == REFUSAL_NAME_TAKEN)
        quit(EXIT_FAILURE, "a token has been named %s already", text_or_empty(item, "name"));
    if (refusal == REFUSAL_UNKNOWN_TOKEN)
        quit(EXIT_FAILURE, "no token has that name; `tenure token list` shows the names");
    if (error)
        quit(EXIT_FAILURE, "cannot use the database: %s", error);
    return document;
}

static void require_ids(json_t *fields)
{
    for (const struct flag *flag = token_flags; flag->name; flag++) {
        const char *text = field_text(fields, flag->field);
        if (text && !is_id(text))
            quit(EXIT_MISUSE, "--%s must be " ID_RULE, flag->name);
    }
}

/* An objection names the API's field, which the user knows by its flag. */
static void require_no_objection(const json_t *fields)
{
    g_autoptr(GString) objection = g_string_new(token_objection(fields));
    if (!objection->len)
        return;
    g_string_replace(objection, "agent_id", "--agent", 0);
    quit(EXIT_MISUSE, "%s; see `tenure help token`", objection->str);
}

json_t *token_create(struct invocation *invocation, json_t *fields)
{
    if (!token_goes_to_database(invocation))
        return remote_ask(invocation, "POST", "/v1/tokens", fields);
    g_autofree char *token = token_issue(fields);
    json_t *created = token_ask_database(invocation, OP_CREATE_TOKEN, fields);
    json_object_set_new(created, "token", json_string(token));
    return created;
}

static void create(struct invocation *invocation)
{
    json_auto_t *fields = flag_fields(invocation);
    require_no_objection(fields);
    require_ids(fields);

    json_auto_t *created = token_create(invocation, fields);
    if (invocation->json)
        print_json(created);
    else
        say("%s", text_or_empty(created, "token"));
}

static json_t *list_from_database(const struct invocation *invocation)
{
    json_t *tokens = json_array();
    json_auto_t *query = json_pack("{si}", "limit", 10000);
    do {
        json_auto_t *page = token_ask_database(invocation, OP_LIST_TOKENS, query);
        json_array_extend(tokens, json_object_get(page, "items"));
        json_object_set(query, "after", json_object_get(page, "next"));
    } while (*text_or_empty(query, "after"));
    return tokens;
}

static void list(struct invocation *invocation)
{
    json_auto_t *tokens = token_goes_to_database(invocation)
                              ? list_from_database(invocation)
                              : remote_list(invocation, "/v1/tokens", NULL);
    print_listing(invocation->json, token_columns, tokens);
}

static void revoke_named(struct invocation *invocation, const char *name)
{
    if (g_str_has_prefix(name, TOKEN_PREFIX))
        quit(EXIT_MISUSE,
             "give the token's name, not its text; `tenure token list` shows the names");
    if (!is_id(name))
        quit(EXIT_MISUSE, "a token's name is " ID_RULE);
    json_auto_t *item = json_pack("{ss}", "name", name);
    g_autofree char *path = g_strconcat("/v1/tokens/", name, NULL);
    json_decref(token_goes_to_database(invocation)
                    ? token_ask_database(invocation, OP_REVOKE_TOKEN, item)
                    : remote_ask(invocation, "DELETE", path, NULL));
    json_auto_t *result = json_pack("{ss sb}", "name", name, "revoked", true);
    if (invocation->json)
        print_json(result);
    else
        say("%s revoked", name);
}

int token_main(struct invocation *invocation)
{
    const char *action = operand(invocation, 0), *name = operand(invocation, 1);
    if (g_str_equal(action, "revoke") != (name != NULL))
        quit(EXIT_MISUSE, name ? "only `token revoke` takes a NAME; `token create` has --name"
                               : "`token revoke` needs the NAME of a token");
    if (name)
        revoke_named(invocation, name);
    else if (g_str_equal(action, "create"))
        create(invocation);
    else
        list(invocation);
    return EXIT_SUCCESS;
}
