#include "controller/api/error_replies.h"

#include <glib.h>
#include <stdbool.h>

#include "base/json.h"

/* The npm client sends an exec again, or reports a timeout, on certain words in an error. So these
 * avoid "timeout" and never quote the database's or the network's own text. */
/* clang-format off */
static const struct error_reply replies[REFUSAL_COUNT] = {
    [REFUSAL_STORE_UNAVAILABLE] = { 503, "store_unavailable",
      "the database cannot be reached, and nothing was changed; try again" },
    [REFUSAL_ROW_LOCKED] = { 503, "store_unavailable",
      "a row that this needs is locked by another transaction, and nothing was changed; try "
      "again, or look for an open transaction in pg_stat_activity" },
    [REFUSAL_NO_STANDBY] = { 503, "store_unavailable",
      "the database is waiting for a synchronous standby, so it takes no writes, and nothing was "
      "changed; bring a standby back" },
    [REFUSAL_NOT_WRITING] = { 503, "store_unavailable",
      "the database is not taking writes, and nothing was changed; the controller's log says why" },
    [REFUSAL_READ_ONLY] = { 503, "store_unavailable",
      "the database is read-only, as after a failover, and nothing was changed; try again" },
    [REFUSAL_LOGIN_REFUSED] = { 503, "store_unavailable",
      "the database does not let this controller in, and nothing was changed; the controller's log "
      "says why" },
    [REFUSAL_STORE_DAMAGED] = { 503, "store_unavailable",
      "the database reports a fault in its disk, its data or itself, and nothing was changed; the "
      "controller's log has its words" },
    [REFUSAL_DISK_FULL] = { 503, "store_unavailable",
      "the database's disk is full, and nothing was changed; free some space there" },
    [REFUSAL_OUT_OF_MEMORY] = { 503, "store_unavailable",
      "the database is out of memory, and nothing was changed; try again" },
    [REFUSAL_TOO_MANY_CONNECTIONS] = { 503, "store_unavailable",
      "the database has no connection left for this, and nothing was changed; raise its limit" },
    [REFUSAL_OUT_OF_RESOURCES] = { 503, "store_unavailable",
      "the database is at one of its limits, and nothing was changed; the controller's log says "
      "which" },
    [REFUSAL_UPGRADING] = { 503, "store_unavailable",
      "this controller is waiting for the locks to upgrade the schema, and nothing was changed; "
      "try again" },
    [REFUSAL_TOO_OLD] = { 503, "store_unavailable",
      "this controller is too old for a feature that the fleet uses; use another, and upgrade it" },
    [REFUSAL_OLDER_CONTROLLER] = { 409, "older_controller",
      "this cannot be used while an older controller runs; upgrade every controller first" },
    [REFUSAL_STOPPING] = { 503, "store_unavailable",
      "this controller is shutting down; try again" },
    [REFUSAL_OVERLOADED] = { 503, "overloaded",
      "the controller has more requests than it can serve, and nothing was changed; try again" },
    [REFUSAL_OUTCOME_UNKNOWN] = { 503, "outcome_unknown",
      "contact with the database was lost, so this may or may not have been applied; repeat it" },
    [REFUSAL_STATEMENT_FAILED] = { 500, "internal_error",
      "the database refused a statement of ours, and nothing was changed; this is a fault in "
      "Tenure or a change to its schema or rights, and the controller's log says which" },
    [REFUSAL_PLACEMENT_UNKNOWN] = { 503, "outcome_unknown",
      "sandbox {id} may have been placed and may yet run; repeat the request with this id" },

    [REFUSAL_NO_TOKEN] = { 401, "unauthorized",
      "a token is needed: send \"Authorization: Bearer TOKEN\", or set TENURE_TOKEN" },
    [REFUSAL_INVALID_TOKEN] = { 401, "unauthorized",
      "the token is unknown or has been revoked, or has expired; ask an admin for a new one" },
    [REFUSAL_TOKEN_EXPIRED] = { 401, "unauthorized",
      "the token has expired; ask an admin for a new one" },
    [REFUSAL_HOST_FORGOTTEN] = { 401, "host_forgotten",
      "this token's host has left the fleet, or was taken for gone; it may join again" },
    [REFUSAL_OTHER_HOST] = { 403, "forbidden",
      "this token speaks for another host, not for {agent_id}" },
    [REFUSAL_OTHER_PROJECT] = { 403, "forbidden", "a client token sees only its own project" },
    [REFUSAL_NOT_OWN_HOLD] = { 403, "forbidden",
      "that hold on {agent_id} is an operator's; a host may take and lift only its own" },
    [REFUSAL_FIRST_TOKEN] = { 403, "forbidden",
      "the first token needs access to the database: run `tenure token create --role admin` with "
      "--database or --data-dir" },
    [REFUSAL_HOST_EXISTS] = { 409, "host_exists",
      "host {agent_id} exists already, with a token that an admin made; use that token, have it "
      "revoked, or use another id" },
    [REFUSAL_ID_BARRED] = { 409, "host_exists",
      "host {agent_id} exists already, and an operator has fenced it or confirmed it dead; it can "
      "join after `tenure unfence` or `tenure forget`" },
    [REFUSAL_ID_IN_USE] = { 409, "host_exists",
      "host {agent_id} exists already, and a join token cannot take over a live host; the id is free "
      "once that host has been silent for a lease's TTL, or at once to the same boot if its token is "
      "revoked" },
    [REFUSAL_ID_HAS_WORK] = { 409, "host_exists",
      "host {agent_id} exists already, and may still be running keep or confirmed sandboxes; if that "
      "machine is off, run `tenure confirm-dead` and then `tenure forget`" },
    [REFUSAL_NAME_TAKEN] = { 409, "name_taken",
      "a token has been named {name} already, and names are never used again" },
    [REFUSAL_UNKNOWN_TOKEN] = { 404, "unknown_token",
      "no token is named {name}; GET /v1/tokens lists them" },

    [REFUSAL_LEASE_HELD] = { 409, "lease_held",
      "another holder has the lease of host {agent_id}, and keeps the id until its horizon has "
      "passed; after a reboot, keep asking; if this machine is a clone, give it an id of its own" },
    [REFUSAL_RELEASED] = { 409, "released",
      "that generation belongs to a term that was released; ask again without lease_gen" },
    [REFUSAL_FENCED_BY_OPERATOR] = { 409, "fenced_by_operator",
      "an operator has fenced host {agent_id}, or power fencing has; "
      "POST /v1/agents/{agent_id}/unfence lifts the bar" },

    [REFUSAL_UNKNOWN_HOST] = { 404, "unknown_host",
      "there is no host {agent_id}; GET /v1/agents lists them, and a drain with \"register\": true "
      "works before a host's first contact" },
    [REFUSAL_UNKNOWN_SANDBOX] = { 404, "unknown_sandbox",
      "there is no sandbox {id}; GET /v1/sandboxes lists them" },
    [REFUSAL_UNKNOWN_TEMPLATE] = { 404, "unknown_template",
      "template {name} has no default sizes; GET /v1/templates lists those that have" },
    [REFUSAL_UNKNOWN_PROJECT] = { 404, "unknown_project",
      "project {name} has no limits or share; GET /v1/projects lists those that have" },
    [REFUSAL_TOO_MANY_ROWS] = { 400, "too_many_rows",
      "the answer has over 20000 rows; ask for one project or a shorter period, or use the view "
      "sandbox_usage" },
    [REFUSAL_LOCKED_OUT] = { 409, "locked_out",
      "nothing was revoked: except must name an admin's token that works" },
    [REFUSAL_UNKNOWN_ORPHAN] = { 404, "unknown_orphan",
      "no such orphan; GET /v1/orphans lists them" },
    [REFUSAL_ID_CONFLICT] = { 409, "id_conflict",
      "sandbox {id} exists, from a request with other contents; repeat that one or use a new id" },
    [REFUSAL_TOO_MANY_HOLDS] = { 409, "too_many_holds",
      "host {agent_id} has 64 drain holds already; lift one, or use one of their names" },
    [REFUSAL_BEING_SWITCHED_OFF] = { 409, "being_switched_off",
      "a fence agent may be switching host {agent_id} off; try again when that attempt has ended, "
      "which is bounded while the brake is off" },
    [REFUSAL_HOST_IN_USE] = { 409, "host_in_use",
      "host {agent_id} is being switched off; wait for that attempt to end" },
    [REFUSAL_HOST_IN_TOUCH] = { 409, "host_in_use",
      "host {agent_id} is not yet both stale and fenced; stop its agent, and then wait for that or "
      "confirm it dead" },
    [REFUSAL_HOST_NOT_EMPTY] = { 409, "host_in_use",
      "host {agent_id} still has sandboxes; drain it and wait for them to go, or confirm it dead if "
      "it is off" },
    [REFUSAL_HOST_EMPTYING] = { 409, "host_in_use",
      "host {agent_id} is confirmed dead, and still owns sandboxes; wait until they have failed or "
      "moved, which takes a moment unless no other host has room. `tenure host {agent_id}` lists "
      "them" },
    [REFUSAL_BAD_TIMERS] = { 400, "invalid_field", "those timers cannot work together" },
    [REFUSAL_CURSOR_AHEAD] = { 409, "cursor_ahead",
      "there is no event with that id yet, so the database may have been restored; start again "
      "without a cursor" },
    [REFUSAL_EVENTS_PRUNED] = { 410, "events_pruned",
      "events after that id have been pruned; start again without a cursor" },

    [REFUSAL_NOT_RUNNING] = { 409, "not_running",
      "sandbox {id} is not running; GET /v1/sandboxes/{id} gives its status" },
    [REFUSAL_NOT_WAITING] = { 409, "not_waiting",
      "sandbox {id} is not waiting for room; GET /v1/sandboxes/{id} gives its status" },
    [REFUSAL_TOO_MANY_WAITS] = { 429, "too_many_waits",
      "too many requests are waiting on this controller; follow GET /v1/events with one instead" },
    [REFUSAL_NOT_STOPPING] = { 409, "not_stopping",
      "sandbox {id} is not stopping; delete it or drain its host first. If you gave a "
      "fencing_token, it may name another copy" },
    [REFUSAL_DELETED] = { 409, "deleted", "sandbox {id} was deleted before it had started" },
    [REFUSAL_NOT_CONFIRMED] = { 503, "not_confirmed",
      "the new lifetime of sandbox {id} is recorded, but its host has not confirmed it, and keeps to "
      "the old one until it hears; try again" },
    [REFUSAL_HOST_AWAY] = { 503, "host_away",
      "the log and any kept files of sandbox {id} are on its host, which is not in touch; try again "
      "when it is back" },
    [REFUSAL_FILES_GONE] = { 410, "files_gone",
      "the files of sandbox {id} are gone: its keep_files_seconds have passed, they were freed, or "
      "its host could not keep them" },
    [REFUSAL_NOT_ENDED] = { 409, "not_ended",
      "sandbox {id} has not ended, so its files are in use; delete it, and wait for its end" },
    [REFUSAL_NOT_CLAIMED] = { 503, "not_claimed",
      "no host claimed this for sandbox {id} in time, so it did not run; check its host's agent" },
    [REFUSAL_COMMAND_LOST] = { 503, "outcome_unknown",
      "the result from the host of sandbox {id} never came, so the command may or may not have "
      "run" },

    /* A host's own words for these replace the message. */
    [REFUSAL_NOT_FOUND] = { 404, "not_found", "no such file" },
    [REFUSAL_BAD_PATH] = { 400, "bad_path", "path is outside the sandbox's writable directories" },
    [REFUSAL_TOO_LARGE] = { 413, "too_large", "the file is over the limit" },
    [REFUSAL_UNSUPPORTED] = { 409, "unsupported", "the sandbox's driver cannot do this" },
    [REFUSAL_COMMAND_FAILED] = { 502, "command_failed", "the host could not run the command" },
    [REFUSAL_BAD_RANGE] = { 416, "bad_range", "that is past the end" },
    [REFUSAL_NO_SPACE] = { 507, "no_space", "the sandbox's disk is full" },
    [REFUSAL_UNKNOWN_EXEC] = { 404, "unknown_exec", "the sandbox has no such exec" },
    [REFUSAL_CONNECT_FAILED] = { 502, "connect_failed", "nothing listens on that port" },
    [REFUSAL_NO_STREAM] = { 502, "no_stream",
      "this needs a stream, and there is none: the host cannot reach this controller, or too many "
      "are open" },
    [REFUSAL_TOO_MANY_STREAMS] = { 429, "too_many_streams", "too many streams are open" },

    [REFUSAL_UNKNOWN_STREAM] = { 404, "unknown_stream",
      "no stream on this controller awaits that ticket" },
    [REFUSAL_UPGRADE_REQUIRED] = { 426, "upgrade_required",
      "this route is a WebSocket; see docs/streams.md, or use the command line" },
    [REFUSAL_BAD_MESSAGE] = { 400, "bad_message", "that message cannot be understood" },
};
/* clang-format on */

const struct error_reply *error_reply_for(enum refusal refusal)
{
    static const struct error_reply unexpected = {
        500, "internal_error", "the controller met an answer that it does not know"
    };
    return replies[refusal].status ? &replies[refusal] : &unexpected;
}

char *error_reply_message(const struct error_reply *reply, json_t *fields)
{
    static const char *const names[][2] = { { "{agent_id}", "agent_id" },
                                            { "{id}", "id" },
                                            { "{name}", "name" } };
    GString *message = g_string_new(reply->message);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *value = field_text(fields, names[i][1]);
        if (value)
            g_string_replace(message, names[i][0], value, 0);
    }
    return g_string_free(message, false);
}
