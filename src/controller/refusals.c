#include "controller/refusals.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "base/json.h"

/* The npm client sends an exec again, or reports a timeout, on certain words in an error. So these
 * avoid "timeout" and never quote the database's or the network's own text. */
static const struct refusal refusals[] = {
    { "store_unavailable", 503, "store_unavailable",
      "the database cannot be reached, and nothing was changed; try again" },
    { "row_locked", 503, "store_unavailable",
      "a row that this needs is locked by another transaction, and nothing was changed; try "
      "again, or look for an open transaction in pg_stat_activity" },
    { "no_standby", 503, "store_unavailable",
      "the database is waiting for a synchronous standby, so it takes no writes, and nothing was "
      "changed; bring a standby back" },
    { "not_writing", 503, "store_unavailable",
      "the database is not taking writes, and nothing was changed; the controller's log says why" },
    { "read_only", 503, "store_unavailable",
      "the database is read-only, as after a failover, and nothing was changed; try again" },
    { "login_refused", 503, "store_unavailable",
      "the database does not let this controller in, and nothing was changed; the controller's log "
      "says why" },
    { "store_damaged", 503, "store_unavailable",
      "the database reports a fault in its disk, its data or itself, and nothing was changed; the "
      "controller's log has its words" },
    { "disk_full", 503, "store_unavailable",
      "the database's disk is full, and nothing was changed; free some space there" },
    { "out_of_memory", 503, "store_unavailable",
      "the database is out of memory, and nothing was changed; try again" },
    { "too_many_connections", 503, "store_unavailable",
      "the database has no connection left for this, and nothing was changed; raise its limit" },
    { "out_of_resources", 503, "store_unavailable",
      "the database is at one of its limits, and nothing was changed; the controller's log says "
      "which" },
    { "upgrading", 503, "store_unavailable",
      "this controller is waiting for the locks to upgrade the schema, and nothing was changed; "
      "try "
      "again" },
    { "older_controller", 409, "older_controller",
      "this cannot be used while an older controller runs; upgrade every controller first" },
    { "stopping", 503, "store_unavailable", "this controller is shutting down; try again" },
    { "overloaded", 503, "overloaded",
      "the controller has more requests than it can serve, and nothing was changed; try again" },
    { "outcome_unknown", 503, "outcome_unknown",
      "contact with the database was lost, so this may or may not have been applied; repeat it" },
    { "statement_failed", 500, "internal_error",
      "the database refused a statement of ours, and nothing was changed; this is a fault in "
      "Tenure "
      "or a change to its schema or rights, and the controller's log says which" },
    { "placement_unknown", 503, "outcome_unknown",
      "sandbox {id} may have been placed and may yet run; repeat the request with this id" },

    { "no_token", 401, "unauthorized",
      "a token is needed: send \"Authorization: Bearer TOKEN\", or set TENURE_TOKEN" },
    { "invalid_token", 401, "unauthorized",
      "the token is unknown or has been revoked; ask an admin for a new one" },
    { "other_host", 403, "forbidden", "this token speaks for another host, not for {agent_id}" },
    { "not_own_hold", 403, "forbidden",
      "that hold on {agent_id} is an operator's; a host may take and lift only its own" },
    { "first_token", 403, "forbidden",
      "the first token needs access to the database: run `tenure token create --role admin` with "
      "--database or --data-dir" },
    { "host_exists", 409, "host_exists",
      "host {agent_id} exists already, and a join token cannot take it over; use another id, or "
      "have an admin make it a host token" },
    { "name_taken", 409, "name_taken",
      "a token has been named {name} already, and names are never used again" },
    { "unknown_token", 404, "unknown_token",
      "no token is named {name}; GET /v1/tokens lists them" },

    { "lease_held", 409, "lease_held",
      "another holder has the lease of host {agent_id}, and keeps the id until its horizon has "
      "passed; after a reboot, keep asking; if this machine is a clone, give it an id of its own" },
    { "released", 409, "released",
      "that generation belongs to a term that was released; ask again without lease_gen" },
    { "fenced_by_operator", 409, "fenced_by_operator",
      "an operator has fenced host {agent_id}; POST /v1/agents/{agent_id}/unfence lifts the bar" },

    { "unknown_host", 404, "unknown_host",
      "there is no host {agent_id}; GET /v1/agents lists them, and a drain with \"register\": true "
      "works before a host's first contact" },
    { "unknown_sandbox", 404, "unknown_sandbox",
      "there is no sandbox {id}; GET /v1/sandboxes lists them" },
    { "unknown_template", 404, "unknown_template",
      "template {name} has no default sizes; GET /v1/templates lists those that have" },
    { "unknown_orphan", 404, "unknown_orphan", "no such orphan; GET /v1/orphans lists them" },
    { "id_conflict", 409, "id_conflict",
      "sandbox {id} exists, from a request with other contents; repeat that one or use a new id" },
    { "too_many_holds", 409, "too_many_holds",
      "host {agent_id} has 64 drain holds already; lift one, or use one of their names" },
    { "host_in_use", 409, "host_in_use",
      "host {agent_id} is still heartbeating, holds its lease or owns sandboxes; stop its agent, "
      "and confirm it dead if sandboxes remain" },
    { "cursor_ahead", 409, "cursor_ahead",
      "there is no event with that id yet, so the database may have been restored; start again "
      "without a cursor" },
    { "events_pruned", 410, "events_pruned",
      "events after that id have been pruned; start again without a cursor" },

    { "not_running", 409, "not_running",
      "sandbox {id} is not running; GET /v1/sandboxes/{id} gives its status" },
    { "not_claimed", 503, "not_claimed",
      "no host claimed this for sandbox {id} in time, so it did not run; check its host's agent" },
    { "command_lost", 503, "outcome_unknown",
      "the result from the host of sandbox {id} never came, so the command may or may not have "
      "run" },

    /* A host's own words for these replace the message. */
    { "not_found", 404, "not_found", "no such file" },
    { "bad_path", 400, "bad_path", "path is outside the sandbox's writable directories" },
    { "too_large", 413, "too_large", "the file is over the limit" },
    { "unsupported", 409, "unsupported", "the sandbox's driver cannot do this" },
    { "command_failed", 502, "command_failed", "the host could not run the command" },

    { NULL, 500, "internal_error", "the controller met an answer that it does not know" },
};

const struct refusal *refusal_find(const char *word)
{
    const struct refusal *refusal = refusals;
    while (refusal->word && strcmp(refusal->word, word) != 0)
        refusal++;
    return refusal;
}

char *refusal_message(const struct refusal *refusal, json_t *fields)
{
    static const char *const names[][2] = { { "{agent_id}", "agent_id" },
                                            { "{id}", "id" },
                                            { "{name}", "name" } };
    GString *message = g_string_new(refusal->message);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *value = field_text(fields, names[i][1]);
        if (value)
            g_string_replace(message, names[i][0], value, 0);
    }
    return g_string_free(message, false);
}
