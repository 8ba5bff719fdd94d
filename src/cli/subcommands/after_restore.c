/* tenure after-restore. Like `tenure token` it can go straight to the database, so that the tokens
 * which a restore has brought back can be revoked before any controller would accept them. */
#include <stdlib.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"
#include "cli/subcommands/token.h"

const struct flag after_restore_flags[] = {
    { "revoke-tokens", FLAG_SWITCH, NULL, "Print a new admin token, and revoke all the others" },
    { "keep-hosts", FLAG_SWITCH, NULL, "With --revoke-tokens, spare the tokens of hosts" },
    { NULL },
};

static void print_check(const json_t *check)
{
    const json_t *examples = json_object_get(check, "examples");
    json_int_t count = field_integer(check, "count"), shown = (json_int_t)json_array_size(examples);
    say("%s (%lld): %s", text_or_empty(check, "name"), count, text_or_empty(check, "advice"));
    for (size_t i = 0; i < json_array_size(examples); i++)
        say("    %s", json_string_value(json_array_get(examples, i)));
    if (count > shown)
        say("    and %lld more", count - shown);
}

static void list_checks(struct invocation *invocation)
{
    json_auto_t *nothing = json_object();
    json_auto_t *review = token_goes_to_database(invocation)
                              ? token_ask_database(invocation, OP_REVIEW_RESTORE, nothing)
                              : remote_ask(invocation, "GET", "/v1/after-restore", NULL);
    if (invocation->json) {
        print_json(review);
        return;
    }
    size_t index;
    json_t *check;
    json_array_foreach (json_object_get(review, "checks"), index, check)
        print_check(check);
    say_blank();
    say("`tenure after-restore --revoke-tokens` replaces every token with one new admin token.");
}

/* The new token is out before anything is revoked, so no failure leaves the operator without one.
 */
static void revoke_tokens(struct invocation *invocation)
{
    bool keeps_hosts = flag_given(invocation, "keep-hosts");
    if (!flag_given(invocation, "yes"))
        require_consent(
            keeps_hosts ? "Every token but those of hosts will be revoked. Go on?"
                        : "Every token will be revoked, and each host will need a new one. Go on?");
    json_auto_t *fields = json_pack("{ss}", "role", "admin");
    json_auto_t *created = token_create(invocation, fields);
    if (invocation->json)
        print_json(created);
    else
        say("%s", text_or_empty(created, "token"));
    if (fflush(stdout) != 0 || ferror(stdout))
        quit(EXIT_FAILURE, "the new token could not be written, so nothing was revoked");

    json_auto_t *item =
        json_pack("{ss sb}", "except", text_or_empty(created, "name"), "keep_hosts", keeps_hosts);
    json_auto_t *result = token_goes_to_database(invocation)
                              ? token_ask_database(invocation, OP_REVOKE_ALL_TOKENS, item)
                              : remote_ask(invocation, "POST", "/v1/tokens/revoke-all", item);
    complain("tokens revoked: %lld; the new admin token is named %s",
             field_integer(result, "revoked"), text_or_empty(result, "kept"));
}

int after_restore_main(struct invocation *invocation)
{
    if (flag_given(invocation, "revoke-tokens"))
        revoke_tokens(invocation);
    else if (flag_given(invocation, "keep-hosts"))
        quit(EXIT_MISUSE, "--keep-hosts goes with --revoke-tokens");
    else
        list_checks(invocation);
    return EXIT_SUCCESS;
}
