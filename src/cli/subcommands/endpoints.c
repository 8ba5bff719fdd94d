/* tenure endpoints. */
#include <stdlib.h>

#include "base/id.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

enum { WAIT_TIMEOUT_MS = 60000 }; /* longer than a controller holds the request */

const struct flag endpoints_flags[] = {
    { "port", FLAG_NUMBER, "PORT", "Only those of this port inside", "port" },
    { "project", FLAG_TEXT, "NAME", "Those of this project (default: the token's, or default)",
      "project" },
    { "follow", FLAG_SWITCH, NULL, "Print the list again at each change", .alias = "-f" },
    { NULL },
};

static const struct column endpoint_columns[] = {
    { "SANDBOX", "id" },      { "GROUP", "group" },         { "PORT", "port" },
    { "ADDRESS", "address" }, { "HOST", "owner_agent_id" }, { NULL },
};

static void print_endpoints(const struct invocation *invocation, const json_t *items, bool is_first)
{
    if (!invocation->json && !is_first)
        say_blank();
    if (!invocation->json)
        print_table(stdout, endpoint_columns, items);
    else
        (flag_given(invocation, "follow") ? print_json_line : print_json)(items);
    fflush(stdout);
}

int endpoints_main(struct invocation *invocation)
{
    json_auto_t *query = flag_fields(invocation);
    const char *group = invocation->operands->len ? operand(invocation, 0) : NULL;
    if (group && !is_id(group))
        quit(EXIT_MISUSE, "a group's name is " ID_RULE ", not \"%s\"", group);
    if (group)
        json_object_set_new(query, "group", json_string(group));
    do {
        g_autofree char *path = query_path("/v1/endpoints", query);
        json_t *after = json_object_get(query, "after");
        struct tenure_request request = { .path = path, .timeout_ms = after ? WAIT_TIMEOUT_MS : 0 };
        g_auto(Reply) reply = { 0 };
        if (!tenure_client_call(remote_client(invocation), &request, &reply))
            remote_quit(&reply);
        json_t *cursor = json_object_get(reply.json, "cursor");
        if (!json_is_string(cursor))
            quit(EXIT_FAILURE, "the reply is not a list of endpoints");
        if (!json_equal(cursor, after))
            print_endpoints(invocation, json_object_get(reply.json, "items"), !after);
        json_object_set(query, "after", cursor);
    } while (flag_given(invocation, "follow"));
    return EXIT_SUCCESS;
}
