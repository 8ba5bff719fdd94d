#include "controller/api/routes.h"

#include "controller/api/route_fields.h"
#include "controller/handlers/handlers.h"
#include "controller/status/status.h"

#define WATCHERS (ROLE_READ_ONLY | ROLE_OPERATOR)
#define ADMIN_ONLY 0

/* clang-format off */
const struct route routes[] = {
    { "POST", "/v1/agents/{agent_id}/lease", ROLE_HOST, handle_lease, .body = lease_fields },
    { "POST", "/v1/agents/{agent_id}/heartbeat", ROLE_HOST, handle_heartbeat,
      .body = heartbeat_fields },
    { "POST", "/v1/agents/{agent_id}/lease/release", ROLE_HOST, request_relay, OP_RELEASE,
      release_fields },
    { "GET", "/v1/agents/{agent_id}/work", ROLE_HOST, handle_work, .query = work_fields },
    { "POST", "/v1/agents/{agent_id}/sandboxes/{id}/status", ROLE_HOST, handle_status,
      .body = status_fields },
    { "POST", "/v1/agents/{agent_id}/inventory", ROLE_HOST, handle_fenced_write, OP_TAKE_INVENTORY,
      inventory_fields, .body_max_bytes = LARGE_BODY_MAX_BYTES },
    { "POST", "/v1/agents/{agent_id}/commands/{command_id}/claim", ROLE_HOST, handle_fenced_write,
      OP_CLAIM_COMMAND, claim_fields },
    { "POST", "/v1/agents/{agent_id}/commands/{command_id}/output", ROLE_HOST, request_relay,
      OP_ADD_OUTPUT, output_fields },
    { "POST", "/v1/agents/{agent_id}/commands/{command_id}/result", ROLE_HOST, handle_result,
      .body = result_fields, .body_max_bytes = LARGE_BODY_MAX_BYTES },

    { "POST", "/v1/schedule", ROLE_CLIENT, handle_schedule, .body = sandbox_fields },
    { "POST", "/v1/sandboxes", ROLE_CLIENT, handle_create, .body = sandbox_fields },
    { "GET", "/v1/sandboxes", ROLE_CLIENT | WATCHERS, request_relay, OP_LIST_SANDBOXES,
      .query = sandbox_filters },
    { "GET", "/v1/sandboxes/{id}", ROLE_CLIENT | WATCHERS, request_relay, OP_READ_SANDBOX },
    { "DELETE", "/v1/sandboxes/{id}", ROLE_CLIENT, request_relay, OP_STOP },
    { "POST", "/v1/sandboxes/{id}/exec", ROLE_CLIENT, handle_exec, .body = exec_fields },
    { "POST", "/v1/sandboxes/{id}/exec/stream", ROLE_CLIENT, handle_exec_stream,
      .body = exec_fields },
    { "PUT", "/v1/sandboxes/{id}/fs", ROLE_CLIENT, handle_put_file, .query = file_fields },
    { "GET", "/v1/sandboxes/{id}/fs", ROLE_CLIENT, handle_get_file, .query = file_fields },
    { "GET", "/v1/sandboxes/{id}/logs", ROLE_CLIENT, handle_logs, .query = log_fields },
    { "GET", "/v1/sandboxes/{id}/lifecycle", ROLE_CLIENT | WATCHERS, request_relay,
      OP_READ_LIFECYCLE },
    { "PATCH", "/v1/sandboxes/{id}/lifecycle", ROLE_CLIENT, handle_set_lifecycle, OP_SET_LIFECYCLE,
      lifecycle_fields },
    { "POST", "/v1/sandboxes/{id}/pause", ROLE_CLIENT, handle_pause, .body = no_fields },
    { "POST", "/v1/sandboxes/{id}/resume", ROLE_CLIENT, handle_resume, .body = no_fields },
    { "GET", "/v1/templates", ROLE_CLIENT | WATCHERS, request_relay, OP_LIST_TEMPLATES,
      .query = page_fields },

    { "GET", "/v1/agents", WATCHERS, request_relay, OP_LIST_HOSTS, .query = host_filters },
    { "GET", "/v1/agents/{agent_id}", WATCHERS | ROLE_HOST, request_relay, OP_READ_HOST },
    { "GET", "/v1/fleet", WATCHERS, handle_fleet },
    { "POST", "/v1/explain", WATCHERS, handle_explain, .body = sandbox_fields,
      .query = explain_fields },
    { "GET", "/v1/brake", WATCHERS, handle_brake, OP_READ_BRAKE },
    { "GET", "/v1/orphans", WATCHERS, request_relay, OP_LIST_ORPHANS, .query = orphan_filters },
    { "GET", "/v1/events", WATCHERS, handle_events, .query = event_filters },
    { "GET", "/v1/audit", WATCHERS, request_relay, OP_AUDIT },
    { "GET", "/v1/advice", WATCHERS, handle_advice },
    { "GET", "/v1/standing", WATCHERS, handle_standing, .query = standing_filters },
    { "GET", "/metrics", WATCHERS, handle_metrics, .from_memory = true },

    { "POST", "/v1/agents/{agent_id}/drain", ROLE_OPERATOR | ROLE_HOST, handle_hold, OP_DRAIN,
      drain_fields },
    { "POST", "/v1/agents/{agent_id}/undrain", ROLE_OPERATOR | ROLE_HOST, handle_hold, OP_UNDRAIN,
      undrain_fields },
    { "POST", "/v1/agents/{agent_id}/fence", ROLE_OPERATOR, handle_operator_action, OP_FENCE,
      reason_fields },
    { "POST", "/v1/agents/{agent_id}/unfence", ROLE_OPERATOR, handle_operator_action, OP_UNFENCE,
      reason_fields },
    { "POST", "/v1/agents/{agent_id}/confirm-dead", ROLE_OPERATOR, handle_confirm_dead, OP_FENCE,
      reason_fields },
    { "DELETE", "/v1/agents/{agent_id}", ROLE_OPERATOR, handle_operator_action, OP_FORGET },
    { "POST", "/v1/brake", ROLE_OPERATOR, handle_brake, OP_SET_BRAKE, brake_fields },
    { "POST", "/v1/orphans/adopt", ROLE_OPERATOR, handle_orphans, OP_ADOPT_ORPHAN, orphan_fields },
    { "POST", "/v1/orphans/stop", ROLE_OPERATOR, handle_orphans, OP_STOP_ORPHAN, orphan_fields },
    { "PUT", "/v1/templates/{name}", ROLE_OPERATOR, handle_operator_action, OP_PUT_TEMPLATE,
      template_fields },
    { "DELETE", "/v1/templates/{name}", ROLE_OPERATOR, handle_operator_action, OP_DELETE_TEMPLATE },

    { "POST", "/v1/agents/{agent_id}/join", ROLE_JOIN, handle_join, OP_JOIN_HOST, join_fields },
    { "POST", "/v1/tokens", ADMIN_ONLY, handle_create_token, OP_CREATE_TOKEN, token_fields },
    { "GET", "/v1/tokens", ADMIN_ONLY, request_relay, OP_LIST_TOKENS, .query = page_fields },
    { "DELETE", "/v1/tokens/{name}", ADMIN_ONLY, handle_operator_action, OP_REVOKE_TOKEN },

    { "GET", "/", ROLE_PUBLIC, handle_page },
    { "GET", "/page.css", ROLE_PUBLIC, handle_page },
    { "GET", "/page.js", ROLE_PUBLIC, handle_page },
    { "GET", "/healthz", ROLE_PUBLIC, handle_healthz },
    { "GET", "/readyz", ROLE_PUBLIC, handle_readyz },
    { "GET", "/version", ROLE_ANY, handle_version, .from_memory = true },
    { 0 },
};
/* clang-format on */
