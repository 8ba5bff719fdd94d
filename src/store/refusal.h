/* Every reason for which something is not done. A statement gives its reason as a word, which the
 * store turns into one of these as it reads the row, so the rest of the program never compares
 * strings. controller/api/error_replies.c says what a caller is told for each. */
#pragma once

/* clang-format off */
#define EACH_REFUSAL(X) \
    /* From the store itself, which say nothing about the item. */ \
    X(STORE_UNAVAILABLE, store_unavailable) \
    X(NOT_WRITING, not_writing) \
    X(NO_STANDBY, no_standby) \
    X(READ_ONLY, read_only) \
    X(LOGIN_REFUSED, login_refused) \
    X(STORE_DAMAGED, store_damaged) \
    X(DISK_FULL, disk_full) \
    X(OUT_OF_MEMORY, out_of_memory) \
    X(TOO_MANY_CONNECTIONS, too_many_connections) \
    X(OUT_OF_RESOURCES, out_of_resources) \
    X(ROW_LOCKED, row_locked) \
    X(UPGRADING, upgrading) \
    X(OVERLOADED, overloaded) \
    X(OUTCOME_UNKNOWN, outcome_unknown) \
    X(STATEMENT_FAILED, statement_failed) \
    X(TOO_OLD, too_old) \
    X(OLDER_CONTROLLER, older_controller) \
    /* From statements, for the controller to act on. */ \
    X(LOCKED, locked) \
    X(NOT_APPLIED, not_applied) \
    X(REPEATED, repeated) \
    X(RECHECK_FAILED, recheck_failed) \
    X(UNCHANGED, unchanged) \
    X(BULKY, bulky) \
    X(TO_CONFIRM, to_confirm) \
    /* From statements, about a host's lease or its write. */ \
    X(LEASE_HELD, lease_held) \
    X(RELEASED, released) \
    X(FENCED_BY_OPERATOR, fenced_by_operator) \
    X(UNKNOWN_SANDBOX, unknown_sandbox) \
    X(NOT_OWNER, not_owner) \
    X(LEASE_EXPIRED, lease_expired) \
    X(STALE_GENERATION, stale_generation) \
    X(BAD_TRANSITION, bad_transition) \
    X(MISSING_FEATURE, missing_feature) \
    /* From statements, about what a caller asked for. */ \
    X(UNKNOWN_HOST, unknown_host) \
    X(UNKNOWN_TEMPLATE, unknown_template) \
    X(UNKNOWN_PROJECT, unknown_project) \
    X(OTHER_PROJECT, other_project) \
    X(TOO_MANY_ROWS, too_many_rows) \
    X(UNKNOWN_ORPHAN, unknown_orphan) \
    X(UNKNOWN_TOKEN, unknown_token) \
    X(INVALID_TOKEN, invalid_token) \
    X(TOKEN_EXPIRED, token_expired) \
    X(HOST_FORGOTTEN, host_forgotten) \
    X(ID_CONFLICT, id_conflict) \
    X(STOP_REQUESTED, stop_requested) \
    X(PROJECT_DIFFERS, project_differs) \
    X(LOCKED_OUT, locked_out) \
    X(HOST_EXISTS, host_exists) \
    X(ID_BARRED, id_barred) \
    X(ID_IN_USE, id_in_use) \
    X(ID_HAS_WORK, id_has_work) \
    X(HOST_IN_USE, host_in_use) \
    X(HOST_IN_TOUCH, host_in_touch) \
    X(HOST_NOT_EMPTY, host_not_empty) \
    X(HOST_EMPTYING, host_emptying) \
    X(BEING_SWITCHED_OFF, being_switched_off) \
    X(NAME_TAKEN, name_taken) \
    X(NOT_OWN_HOLD, not_own_hold) \
    X(TOO_MANY_HOLDS, too_many_holds) \
    X(BAD_TIMERS, bad_timers) \
    X(CURSOR_AHEAD, cursor_ahead) \
    X(EVENTS_PRUNED, events_pruned) \
    X(NOT_RUNNING, not_running) \
    X(NOT_STOPPING, not_stopping) \
    X(NOT_CLAIMED, not_claimed) \
    X(NOT_CONFIRMED, not_confirmed) \
    X(HOST_AWAY, host_away) \
    X(FILES_GONE, files_gone) \
    X(NOT_ENDED, not_ended) \
    X(COMMAND_LOST, command_lost) \
    /* From a host, about a command. */ \
    X(NOT_FOUND, not_found) \
    X(BAD_PATH, bad_path) \
    X(TOO_LARGE, too_large) \
    X(UNSUPPORTED, unsupported) \
    X(COMMAND_FAILED, command_failed) \
    X(BAD_RANGE, bad_range) \
    X(NO_SPACE, no_space) \
    X(UNKNOWN_EXEC, unknown_exec) \
    X(CONNECT_FAILED, connect_failed) \
    X(NO_STREAM, no_stream) \
    X(TOO_MANY_STREAMS, too_many_streams) \
    /* From the controller. */ \
    X(STOPPING, stopping) \
    X(UNKNOWN_STREAM, unknown_stream) \
    X(UPGRADE_REQUIRED, upgrade_required) \
    X(BAD_MESSAGE, bad_message) \
    X(PLACEMENT_UNKNOWN, placement_unknown) \
    X(NOT_WAITING, not_waiting) \
    X(TOO_MANY_WAITS, too_many_waits) \
    X(DELETED, deleted) \
    X(NO_TOKEN, no_token) \
    X(OTHER_HOST, other_host) \
    X(FIRST_TOKEN, first_token)

enum refusal {
    REFUSAL_NONE,
#define AS_CONSTANT(name, word) REFUSAL_##name,
    EACH_REFUSAL(AS_CONSTANT)
#undef AS_CONSTANT
    REFUSAL_UNHEARD_OF, /* a word that is not in the list */
    REFUSAL_COUNT,
};
/* clang-format on */

/* NULL is REFUSAL_NONE, both ways. */
enum refusal refusal_from_word(const char *word);
const char *refusal_word(enum refusal refusal);
