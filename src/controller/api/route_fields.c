#include "controller/api/route_fields.h"

#include <stddef.h>

#include "core/host.h"
#include "store/token.h"

#define GENERATION_MAX 9.2e18
/* Leaves room above a fencing token that a host reports and an operator adopts. */
#define FENCING_TOKEN_MAX 9e15
#define SECONDS_MAX 315360000         /* ten years */
#define KEEP_FILES_MAX_SECONDS 604800 /* a week */
#define STOP_GRACE_MAX_SECONDS 3600
#define CPU_MAX 1000000
#define PORTS_MAX 16

/* clang-format off */
#define HOLDER     { "holder", FIELD_SECRET, 0, NAME_MAX_BYTES, .fallback = "" }
#define LEASE_GEN  { "lease_gen", FIELD_INTEGER, 0, GENERATION_MAX, .required = true }
#define REASON     { "reason", FIELD_TEXT, 0, 1024 }
#define HOLD       { "hold", FIELD_TEXT, 1, 128, .fallback = "default" }
#define LIMIT      { "limit", FIELD_INTEGER, 1, PAGE_MAX, .fallback = "100" }
#define AFTER      { "after", FIELD_TEXT, 1, 512 }

static const char *const statuses[] = { "creating", "starting", "running", "paused", "lost",
                                        "stopping", "deleted", "failed", "queued", NULL };
static const char *const policies[] = { "keep", "replace", NULL };
static const char *const replacements[] = { "frozen", "confirmed", "silent", NULL };
static const char *const faults[] = { "host", NULL };
static const char *const hosts_endings[] = { "exited", "ttl", "out_of_memory", "start_failed",
                                             "host_lost", NULL };
static const char *const restart_policies[] = { "never", "on_failure", "always", NULL };
static const char *const exit_reasons[] = { "exited", "out_of_memory", NULL };
static const char *const streams[] = { "stdout", "stderr", NULL };
static const char *const log_streams[] = { "stdout", "stderr", "both", NULL };
static const char *const encodings[] = { "text", "base64", NULL };
static const char *const formats[] = { "tar", NULL };
static const char *const tables[] = { "json", "csv", NULL };
static const char *const listings[] = { "json", "traefik", "prometheus", NULL };
static const char *const controls[] = { "stdin_end", "resize", "signal", "detach", NULL };
static const char *const signals[] = { "HUP", "INT", "QUIT", "ABRT", "KILL", "USR1", "USR2", "ALRM",
                                       "TERM", "CONT", "STOP", "TSTP", "WINCH", NULL };
static const char *const brake_modes[] = { "auto", "hold", "release", NULL };

const struct field no_fields[] = { { 0 } };

/* Hosts. */

const struct field heartbeat_fields[] = {
    HOLDER,
    { "cpu_total",         FIELD_MEASURE, 0, CPU_MAX, .required = true },
    { "memory_mb_total",   FIELD_INTEGER, 0, AMOUNT_MAX, .required = true },
    { "cpu_used",          FIELD_MEASURE, 0, CPU_MAX },
    { "memory_mb_used",    FIELD_INTEGER, 0, AMOUNT_MAX },
    { "cpu_managed",       FIELD_MEASURE, 0, CPU_MAX },
    { "memory_mb_managed", FIELD_INTEGER, 0, AMOUNT_MAX },
    { "disk_mb_total",     FIELD_INTEGER, 0, AMOUNT_MAX },
    { "disk_mb_used",      FIELD_INTEGER, 0, AMOUNT_MAX },
    { "disk_mb_managed",   FIELD_INTEGER, 0, AMOUNT_MAX },
    { "net_slots_total",   FIELD_INTEGER, 0, AMOUNT_MAX },
    { "net_slots_used",    FIELD_INTEGER, 0, AMOUNT_MAX },
    { "net_slots_managed", FIELD_INTEGER, 0, AMOUNT_MAX },
    { "region",            FIELD_TEXT, 0, NAME_MAX_BYTES },
    { "stream_memory",     FIELD_FLAG },
    { "can_freeze",        FIELD_FLAG },
    { "artifacts",         FIELD_NAMES, 0, 4096 },
    { "labels",            FIELD_LABELS, 0, 256 },
    { "resources",         FIELD_RESOURCES, 0, 64 },
    { "cannot_start",      FIELD_TEXT, 1, 1024 },
    { "template_faults",   FIELD_STRINGS, 0, 256 },
    { "features",          FIELD_NAMES, 0, 64 },
    { "renew_latency_ms",  FIELD_MEASURE, 0, AMOUNT_MAX },
    { 0 },
};

const struct field lease_fields[] = {
    HOLDER, { "lease_gen", FIELD_INTEGER, 0, GENERATION_MAX }, { 0 },
};

const struct field release_fields[] = { HOLDER, LEASE_GEN, { 0 } };

const struct field work_fields[] = {
    HOLDER,
    AFTER,
    { "wait",  FIELD_DURATION, 0, 60000, .fallback = "25s" },
    { "brief", FIELD_FLAG },
    { "changes", FIELD_FLAG },
    { 0 },
};

static const struct field endpoint_fields[] = {
    { "port",    FIELD_INTEGER, 1, 65535, .required = true },
    { "address", FIELD_ADDRESS, .required = true },
    { 0 },
};

const struct field status_fields[] = {
    HOLDER,
    { "status",        FIELD_CHOICE, .required = true, .choices = statuses },
    LEASE_GEN,
    { "fencing_token", FIELD_INTEGER, 0, GENERATION_MAX },
    { "exit_code",     FIELD_INTEGER, -2147483648.0, 2147483647.0 },
    { "detail",        FIELD_TEXT, 0, 4096 },
    { "endpoints",     FIELD_RECORDS, 0, PORTS_MAX, .members = endpoint_fields },
    { "accepting",     FIELD_FLAG },
    { "fault",         FIELD_CHOICE, .choices = faults },
    { "end_reason",    FIELD_CHOICE, .choices = hosts_endings },
    { "exits",         FIELD_INTEGER, 1, AMOUNT_MAX },
    { "restarts",      FIELD_INTEGER, 0, AMOUNT_MAX },
    { "last_exit_code",   FIELD_INTEGER, -2147483648.0, 2147483647.0 },
    { "last_exit_reason", FIELD_CHOICE, .choices = exit_reasons },
    { "running_ms",    FIELD_INTEGER, 0, SECONDS_MAX * 1000.0 },
    { "files_kept_ms", FIELD_INTEGER, 1, KEEP_FILES_MAX_SECONDS * 1000.0 },
    { 0 },
};

static const struct field copy_fields[] = {
    { "id",            FIELD_ID, .required = true },
    { "fencing_token", FIELD_INTEGER, 0, FENCING_TOKEN_MAX },
    { "cpu",           FIELD_MEASURE, 0, CPU_MAX },
    { "memory_mb",     FIELD_INTEGER, 0, AMOUNT_MAX },
    { "disk_mb",       FIELD_INTEGER, 0, AMOUNT_MAX },
    { 0 },
};

const struct field inventory_fields[] = {
    HOLDER, LEASE_GEN,
    { "sandboxes", FIELD_RECORDS, 0, 16384, .required = true, .members = copy_fields },
    { "describes", FIELD_FLAG },
    { 0 },
};

const struct field description_fields[] = {
    HOLDER, LEASE_GEN,
    { "fencing_token", FIELD_INTEGER, 0, FENCING_TOKEN_MAX, .required = true },
    { "running_ms",    FIELD_INTEGER, 0, SECONDS_MAX * 1000.0 },
    { "project",       FIELD_ID },
    { "created_at",    FIELD_TIME },
    { "request_digest", FIELD_ID },
    { "request",       FIELD_RECORD, .members = sandbox_fields },
    { 0 },
};

const struct field claim_fields[] = {
    HOLDER, LEASE_GEN, { "attempt", FIELD_TEXT, 1, NAME_MAX_BYTES }, { 0 },
};

const struct field output_fields[] = {
    HOLDER, LEASE_GEN,
    { "seq",    FIELD_INTEGER, 1, AMOUNT_MAX, .required = true },
    { "stream", FIELD_CHOICE, .fallback = "stdout", .choices = streams },
    { "data",   FIELD_BASE64, 0, 512 << 10, .fallback = "" },
    { 0 },
};

const struct field result_fields[] = {
    HOLDER, LEASE_GEN,
    { "exit_code",   FIELD_INTEGER, -2147483648.0, 2147483647.0 },
    { "duration_ms", FIELD_MEASURE, 0, AMOUNT_MAX },
    { "timed_out",   FIELD_FLAG },
    { "truncated",   FIELD_FLAG },
    { "stdout",      FIELD_BASE64, 0, 2 << 20 },
    { "stderr",      FIELD_BASE64, 0, 2 << 20 },
    { "bytes",       FIELD_INTEGER, 0, AMOUNT_MAX },
    { "error",       FIELD_TEXT, 0, 8192 },
    { "code",        FIELD_ID },
    { 0 },
};

/* Clients. */

const struct field sandbox_fields[] = {
    { "id",            FIELD_ID },
    { "template",      FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "cpu",           FIELD_AMOUNT, 0.001, CPU_MAX },
    { "memory_mb",     FIELD_INTEGER, 1, AMOUNT_MAX },
    { "disk_mb",       FIELD_INTEGER, 1, AMOUNT_MAX },
    { "resources",     FIELD_RESOURCES, 0, 64 },
    { "region",        FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "labels",        FIELD_LABELS, 0, 256 },
    { "group",         FIELD_ID },
    { "spread",        FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "features",      FIELD_NAMES, 0, DEMAND_FEATURES_MAX },
    { "stream_memory", FIELD_FLAG },
    { "command",       FIELD_ARGV, 1, 4096 },
    { "env",           FIELD_ENV, 0, 1024 },
    { "ports",         FIELD_PORTS, 0, PORTS_MAX },
    { "restart",       FIELD_CHOICE, .choices = restart_policies },
    { "stop_grace_seconds", FIELD_AMOUNT, 0, STOP_GRACE_MAX_SECONDS },
    { "ttl_seconds",   FIELD_AMOUNT, 0.001, SECONDS_MAX },
    { "keep_files_seconds", FIELD_AMOUNT, 0.001, KEEP_FILES_MAX_SECONDS },
    { "persistent",    FIELD_FLAG },
    { "on_host_loss",  FIELD_CHOICE, .fallback = "keep", .choices = policies },
    { "replace_when",  FIELD_CHOICE, .choices = replacements, .needs = "on_host_loss=replace" },
    { "grace_seconds", FIELD_AMOUNT, 0, SECONDS_MAX },
    { "metadata",      FIELD_STRINGS, 0, 256 },
    { "queue_seconds", FIELD_AMOUNT, 0, SECONDS_MAX },
    { "priority",      FIELD_INTEGER, -1000000, 1000000 },
    { "dry_run",       FIELD_FLAG },
    { 0 },
};

const struct field sandbox_filters[] = {
    { "status",         FIELD_CHOICE, .choices = statuses },
    { "ended",          FIELD_FLAG },
    { "owner_agent_id", FIELD_ID },
    { "template",       FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "region",         FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "project",        FIELD_ID },
    { "group",          FIELD_ID },
    { "metadata",       FIELD_LABELS, 0, 256 },
    { "search",         FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "after",          FIELD_TEXT, 1, 8000 }, /* it carries a snapshot */
    LIMIT, { 0 },
};

const struct field wait_fields[] = { { "timeout", FIELD_DURATION, 0, SECONDS_MAX * 1000.0 }, { 0 } };

const struct field endpoint_filters[] = {
    { "project", FIELD_ID },
    { "group",   FIELD_ID },
    { "port",    FIELD_INTEGER, 1, 65535 },
    { "format",  FIELD_CHOICE, .choices = listings },
    { "domain",  FIELD_ID, .fallback = "localhost" },
    { "wait",    FIELD_DURATION, 0, 60000, .fallback = "25s" },
    AFTER, { 0 },
};

const struct field usage_fields[] = {
    { "project", FIELD_ID },
    { "from",    FIELD_TIME },
    { "to",      FIELD_TIME },
    { "by",      FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "format",  FIELD_CHOICE, .choices = tables },
    { 0 },
};

#define CMD        { "cmd", FIELD_CMD, 1, 4096, .required = true }
#define CWD        { "cwd", FIELD_TEXT, 1, 4095 }
#define ENV        { "env", FIELD_ENV, 0, 1024 }
#define ENCODING   { "encoding", FIELD_CHOICE, .fallback = "text", .choices = encodings }
#define WINDOW     { "rows", FIELD_INTEGER, 1, 65535 }, { "cols", FIELD_INTEGER, 1, 65535 }
#define PATH       { "path", FIELD_TEXT, 1, 4095, .required = true }
#define FORMAT     { "format", FIELD_CHOICE, .choices = formats }

const struct field exec_fields[] = {
    CMD, CWD, ENV, ENCODING,
    { "timeout_seconds", FIELD_AMOUNT, 0.001, EXEC_TIMEOUT_MAX_SECONDS },
    { "stdin",           FIELD_TEXT, 0, BODY_MAX_BYTES },
    { "tty",             FIELD_FLAG },
    { "detach",          FIELD_FLAG },
    { 0 },
};

const struct field socket_exec_fields[] = {
    CMD, CWD, ENV, WINDOW,
    { "timeout_seconds", FIELD_AMOUNT, 0.001, SECONDS_MAX },
    { "tty",             FIELD_FLAG },
    { "detach",          FIELD_FLAG },
    { 0 },
};

const struct field control_fields[] = {
    { "type",   FIELD_CHOICE, .required = true, .choices = controls },
    { "signal", FIELD_CHOICE, .choices = signals },
    WINDOW, { 0 },
};

const struct field signal_fields[] = {
    { "signal", FIELD_CHOICE, .fallback = "TERM", .choices = signals }, { 0 },
};

const struct field encoding_fields[] = { ENCODING, { 0 } };

const struct field port_fields[] = { { "port", FIELD_INTEGER, 1, 65535, .required = true }, { 0 } };

const struct field file_fields[] = { PATH, { 0 } };

const struct field upload_fields[] = { PATH, FORMAT, { "mode", FIELD_TEXT, 1, 5 }, { 0 } };

const struct field download_fields[] = { PATH, FORMAT, { 0 } };

const struct field removal_fields[] = { PATH, { "recursive", FIELD_FLAG }, { 0 } };

const struct field log_fields[] = {
    { "stream", FIELD_CHOICE, .choices = log_streams },
    { "follow", FIELD_FLAG },
    { "offset", FIELD_INTEGER, 0, GENERATION_MAX },
    { 0 },
};

const struct field lifecycle_fields[] = {
    { "expires_in_seconds", FIELD_AMOUNT, 0.001, SECONDS_MAX },
    { "ttl_seconds",        FIELD_AMOUNT, 0.001, SECONDS_MAX },
    { "persistent",         FIELD_FLAG },
    { 0 },
};

const struct field template_fields[] = {
    { "cpu",       FIELD_AMOUNT, 0.001, CPU_MAX, .fallback = G_STRINGIFY(DEFAULT_CPU) },
    { "memory_mb", FIELD_INTEGER, 1, AMOUNT_MAX, .fallback = G_STRINGIFY(DEFAULT_MEMORY_MB) },
    { "disk_mb",   FIELD_INTEGER, 1, AMOUNT_MAX },
    { 0 },
};

const struct field page_fields[] = { LIMIT, AFTER, { 0 } };

/* Operators. */

const struct field project_fields[] = {
    { "share",     FIELD_AMOUNT, 0.001, 1000000, .fallback = "1" },
    { "cpu",       FIELD_AMOUNT, 0, AMOUNT_MAX },
    { "memory_mb", FIELD_INTEGER, 0, 1e12 },
    { "disk_mb",   FIELD_INTEGER, 0, 1e12 },
    { "resources", FIELD_LIMITS, 0, 64 },
    { "sandboxes", FIELD_INTEGER, 0, AMOUNT_MAX },
    { "queued",    FIELD_INTEGER, 0, AMOUNT_MAX },
    { 0 },
};

const struct field explain_fields[] = {
    { "limit", FIELD_INTEGER, 1, PAGE_MAX, .fallback = "1000" }, { 0 },
};

const struct field host_filters[] = {
    { "stale",    FIELD_FLAG },
    { "fenced",   FIELD_FLAG },
    { "draining", FIELD_FLAG },
    { "region",   FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "labels",   FIELD_LABELS, 0, 256 },
    LIMIT, AFTER, { 0 },
};

const struct field standing_filters[] = {
    { "template",  FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "cpu",       FIELD_AMOUNT, 0.001, CPU_MAX },
    { "memory_mb", FIELD_INTEGER, 1, AMOUNT_MAX },
    { "disk_mb",   FIELD_INTEGER, 1, AMOUNT_MAX },
    { "id",        FIELD_ID },
    { "search",    FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "verdict",   FIELD_CHOICE, .choices = exclusion_names },
    { "stale",     FIELD_FLAG },
    { "fenced",    FIELD_FLAG },
    { "draining",  FIELD_FLAG },
    LIMIT, { 0 },
};

const struct field drain_fields[] = {
    HOLD, REASON,
    { "register",         FIELD_FLAG, .fallback = "false" },
    { "move",             FIELD_FLAG },
    { "deadline_seconds", FIELD_AMOUNT, 0, SECONDS_MAX },
    { 0 },
};

const struct field undrain_fields[] = { HOLD, REASON, { 0 } };

const struct field reason_fields[] = { REASON, { 0 } };

const struct field confirm_stopped_fields[] = {
    REASON, { "fencing_token", FIELD_INTEGER, 0, GENERATION_MAX }, { 0 },
};

const struct field fence_target_fields[] = {
    { "ip",     FIELD_TEXT, 1, NAME_MAX_BYTES },
    { "ipport", FIELD_INTEGER, 1, 65535 },
    { "plug",   FIELD_TEXT, 1, NAME_MAX_BYTES },
    { 0 },
};

const struct field brake_fields[] = {
    { "mode", FIELD_CHOICE, .required = true, .choices = brake_modes }, REASON, { 0 },
};

/* The same bounds as tenured's flags have. */
const struct field timing_fields[] = {
    { "renew_interval_ms", FIELD_INTEGER, 50, 3600000 },
    { "lease_ttl_ms",      FIELD_INTEGER, 1, 86400000 },
    { "stale_after_ms",    FIELD_INTEGER, 1, 86400000 },
    { "reclaim_grace_ms",  FIELD_INTEGER, 0, 31536000000 },
    REASON,
    { 0 },
};

const struct field orphan_filters[] = { { "agent_id", FIELD_ID }, LIMIT, AFTER, { 0 } };

const struct field orphan_fields[] = {
    { "agent_id", FIELD_ID }, { "id", FIELD_ID }, { "all", FIELD_FLAG }, { 0 },
};

const struct field adoption_fields[] = {
    { "agent_id", FIELD_ID }, { "id", FIELD_ID }, { "all", FIELD_FLAG }, { "project", FIELD_ID },
    { 0 },
};

const struct field event_filters[] = {
    { "after",      FIELD_INTEGER, 0, GENERATION_MAX },
    { "last",       FIELD_INTEGER, 0, PAGE_MAX },
    { "agent_id",   FIELD_ID },
    { "sandbox_id", FIELD_ID },
    { "project",    FIELD_ID },
    { "kind",       FIELD_ID },
    { "sandboxes",  FIELD_FLAG },
    { "departures", FIELD_FLAG },
    LIMIT, { 0 },
};

const struct field token_fields[] = {
    { "role",     FIELD_CHOICE, .required = true, .choices = role_names },
    { "name",     FIELD_ID },
    { "agent_id", FIELD_ID },
    { "project",  FIELD_ID },
    { "ttl_seconds", FIELD_AMOUNT, 1, SECONDS_MAX },
    { "ephemeral",   FIELD_FLAG },
    { 0 },
};

const struct field revocation_fields[] = {
    { "except", FIELD_ID }, { "keep_hosts", FIELD_FLAG }, { 0 },
};

const struct field join_fields[] = { HOLDER, { 0 } };
/* clang-format on */
