#include "cli/views.h"

static char *cell_share(const json_t *host, const char *resource)
{
    g_autofree char *used_field = g_strconcat(resource, "_used", NULL);
    g_autofree char *total_field = g_strconcat(resource, "_total", NULL);
    g_autofree char *used = cell_plain(host, used_field);
    g_autofree char *total = cell_plain(host, total_field);
    return g_strconcat(used, "/", total, NULL);
}

/* Ages come from the controller, so that a wrong clock here changes nothing. */
static char *cell_heartbeat(const json_t *host, const char *field)
{
    g_autofree char *age = cell_seconds(host, field);
    return *text_or_empty(host, "heartbeat_at") ? g_strconcat(age, " ago", NULL)
                                                : g_strdup("never");
}

static char *cell_lease(const json_t *host, const char *field)
{
    if (field_flag(host, "confirmed_dead"))
        return g_strdup("dead");
    if (field_flag(host, "barred"))
        return g_strdup("barred");
    if (field_flag(host, "fenced") && field_number(host, "term") == 0)
        return g_strdup("none");
    if (field_flag(host, "fenced"))
        return g_strdup(field_flag(host, "released") ? "released" : "expired");
    g_autofree char *left = cell_seconds(host, field);
    return g_strconcat(left, " left", NULL);
}

char *host_fault(const json_t *host)
{
    if (*text_or_empty(host, "cannot_start"))
        return g_strdup("cannot_start");
    size_t count = json_object_size(json_object_get(host, "template_faults"));
    return count ? g_strdup_printf("%zu template%s", count, count == 1 ? "" : "s") : NULL;
}

static char *cell_fault(const json_t *host, const char *field G_GNUC_UNUSED)
{
    char *fault = host_fault(host);
    return fault ? fault : g_strdup("-");
}

const struct column host_columns[] = {
    { "HOST", "id" },
    { "REGION", "region" },
    { "STALE", "stale", .alarming = "yes" },
    { "FENCED", "fenced", .alarming = "yes" },
    { "DRAINING", "draining", .alarming = "yes" },
    { "HEARTBEAT", "heartbeat_age_seconds", cell_heartbeat },
    { "LEASE", "lease_remaining_seconds", cell_lease },
    { "CPU", "cpu", cell_share },
    { "MEMORY_MB", "memory_mb", cell_share },
    { "SANDBOXES", "sandboxes" },
    { "DISK_MB", "disk_mb", cell_share },
    { "FAULT", NULL, cell_fault, "cannot_start" },
    { NULL },
};

static const struct column host_record[] = {
    { "Host", "id" },
    { "Region", "region" },
    { "Ephemeral", "ephemeral" },
    { "Labels", "labels" },
    { "Stale", "stale", .alarming = "yes" },
    { "Fenced", "fenced", .alarming = "yes" },
    { "Barred", "bar" },
    { "Draining", "draining", .alarming = "yes" },
    { "Cannot start", "cannot_start" },
    { "Heartbeat", "heartbeat_age_seconds", cell_heartbeat },
    { "Lease", "lease_remaining_seconds", cell_lease },
    { "Term", "term" },
    { "Generation", "lease_gen" },
    { "CPU", "cpu", cell_share },
    { "Memory (MB)", "memory_mb", cell_share },
    { "Disk (MB)", "disk_mb", cell_share },
    { "Network slots", "net_slots", cell_share },
    { "Resources", "resources" },
    { "Resources used", "resources_used" },
    { "Artifacts", "artifacts" },
    { "Features", "features" },
    { "Streams memory", "stream_memory" },
    { "Can freeze", "can_freeze" },
    { "Power fence", "power_fence" },
    { "Sandboxes", "sandboxes" },
    { NULL },
};

static const struct column hold_columns[] = {
    { "HOLD", "name" }, { "PLACED", "created_at", cell_ago }, { "BY", "actor" },
    { "MOVE", "move" }, { "DEADLINE", "deadline", cell_ago }, { "REASON", "reason" },
    { NULL },
};

char *drain_wait_sentence(const json_t *host, const json_t *wait)
{
    const char *id = text_or_empty(wait, "sandbox_id"), *what = text_or_empty(wait, "waits_for");
    if (g_str_equal(what, "member"))
        return g_strdup_printf("To move %s, the drain waits for %s of the group %s to serve again.",
                               id, text_or_empty(wait, "member"), text_or_empty(wait, "group"));
    if (g_str_equal(what, "host"))
        return g_strdup_printf("To move %s, the drain waits for the host %s to report on it.", id,
                               text_or_empty(host, "id"));
    return g_strdup_printf("To move %s, the drain waits for %s.", id,
                           g_str_equal(what, "brake") ? "the brake to be let off"
                                                      : "room on another host");
}

static void print_drain_waits(const json_t *host)
{
    const json_t *waits = json_object_get(host, "drain_waits");
    if (json_array_size(waits) > 0)
        say_blank();
    for (size_t i = 0; i < json_array_size(waits); i++) {
        g_autofree char *sentence = drain_wait_sentence(host, json_array_get(waits, i));
        say("%s", sentence);
    }
}

void print_host(const json_t *host)
{
    print_record(host_record, host);
    json_t *faults = json_object_get(host, "template_faults"), *fault;
    if (json_object_size(faults) > 0)
        say_blank();
    const char *name;
    json_object_foreach (faults, name, fault)
        say("Template %s is withheld: %s", name, text_or_empty(faults, name));
    if (json_array_size(json_object_get(host, "holds")) > 0) {
        say_blank();
        print_table(stdout, hold_columns, json_object_get(host, "holds"));
    }
    print_drain_waits(host);
}

/* A service stays `running` while it crashes or refuses connections, so the cell says more:
 * "running (restarting, 3 restarts)". */
static char *cell_status(const json_t *sandbox, const char *field)
{
    g_autofree char *status = cell_plain(sandbox, field);
    const char *trouble = field_flag(sandbox, "restarting")                    ? "restarting"
                          : json_is_false(json_object_get(sandbox, "serving")) ? "not serving"
                                                                               : "";
    double restarts = field_number(sandbox, "restarts");
    if (!g_str_equal(status, "running") || (!*trouble && restarts == 0))
        return g_steal_pointer(&status);
    if (restarts == 0)
        return g_strdup_printf("running (%s)", trouble);
    return g_strdup_printf("running (%s%s%.0f restart%s)", trouble, *trouble ? ", " : "", restarts,
                           restarts == 1 ? "" : "s");
}

const struct column sandbox_columns[] = {
    { "SANDBOX", "id" },
    { "STATUS", "status", cell_status, "lost|failed" },
    { "HOST", "owner_agent_id" },
    { "TEMPLATE", "template" },
    { "CPU", "cpu" },
    { "MEMORY_MB", "memory_mb" },
    { "ON_LOSS", "on_host_loss" },
    { "PROJECT", "project" },
    { "CREATED", "created_at", cell_ago },
    { "EXIT", "exit_code" },
    { "END_REASON", "end_reason",
      .alarming = "out_of_memory|host_lost|start_failed|queue_timeout" },
    { NULL },
};

static char *cell_endpoints(const json_t *row, const char *field)
{
    const json_t *endpoints = json_object_get(row, field);
    GString *text = g_string_new(json_array_size(endpoints) ? "" : "-");
    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        const json_t *endpoint = json_array_get(endpoints, i);
        g_string_append_printf(text, "%s%d at %s", i ? ", " : "",
                               (int)field_integer(endpoint, "port"),
                               text_or_empty(endpoint, "address"));
    }
    return g_string_free(text, FALSE);
}

static const struct column sandbox_record[] = {
    { "Sandbox", "id" },
    { "Status", "status", .alarming = "lost|failed" },
    { "End reason", "end_reason" },
    { "Cause", "cause" },
    { "Detail", "detail" },
    { "Exit code", "exit_code" },
    { "Restart", "restart" },
    { "Restarts", "restarts" },
    { "Restarting", "restarting", .alarming = "yes" },
    { "Last exit", "last_exit" },
    { "Stop grace", "stop_grace_seconds", cell_seconds },
    { "Endpoints", "endpoints", cell_endpoints },
    { "Serving", "serving", .alarming = "no" },
    { "Host", "owner_agent_id" },
    { "Project", "project" },
    { "Template", "template" },
    { "CPU", "cpu" },
    { "Memory (MB)", "memory_mb" },
    { "Disk (MB)", "disk_mb" },
    { "Requires", "features" },
    { "Group", "group" },
    { "Spread", "spread" },
    { "Metadata", "metadata" },
    { "May queue", "queue_seconds", cell_seconds },
    { "Priority", "priority" },
    { "On host loss", "on_host_loss" },
    { "Replaced when", "replace_when" },
    { "Grace", "grace_seconds", cell_seconds },
    { "Fencing token", "fencing_token" },
    { "Moves", "moves" },
    { "Created", "created_at", cell_ago },
    { "Changed", "updated_at", cell_ago },
    { "Ended", "ended_at", cell_ago },
    { "Files go", "files_kept_until", cell_ago },
    { NULL },
};

void print_sandbox(const json_t *sandbox)
{
    print_record(sandbox_record, sandbox);
}

static char *cell_place(const json_t *place, const char *field)
{
    return g_strdup_printf("%.0f of %.0f in its project", field_number(place, field),
                           field_number(place, "waiting"));
}

static char *cell_error(const json_t *place, const char *field)
{
    return cell_plain(json_object_get(place, field), "error");
}

char *cell_counts(const json_t *row, const char *field)
{
    GString *text = g_string_new(NULL);
    const char *name;
    json_t *count;
    json_object_foreach (json_object_get(row, field), name, count)
        if (json_number_value(count) > 0)
            g_string_append_printf(text, "%s%.0f %s", text->len ? ", " : "",
                                   json_number_value(count), name);
    return g_string_free(text->len ? text : g_string_assign(text, "none"), FALSE);
}

static char *cell_excluded(const json_t *place, const char *field)
{
    json_t *error = json_object_get(place, field);
    return json_object_get(error, "excluded") ? cell_counts(error, "excluded") : g_strdup("-");
}

void print_queue_place(const json_t *place)
{
    static const struct column record[] = {
        { "Place", "place", cell_place },
        { "Projects ahead", "projects_ahead" },
        { "Waits for", "waits_for", cell_error },
        { "Hosts excluded", "waits_for", cell_excluded },
        { "Room kept on", "kept_on" },
        { "Time left", "seconds_left", cell_seconds },
        { NULL },
    };
    print_record(record, place);
}

const char *end_reason_words(const char *end_reason)
{
    static const char *const words[][2] = {
        { "exited", "its main process exited" },
        { "deleted", "it was deleted" },
        { "ttl", "its TTL ran out" },
        { "drain", "its host was drained" },
        { "out_of_memory", "it ran out of memory" },
        { "host_lost", "its host was lost" },
        { "start_failed", "it could not start" },
        { "queue_timeout", "its time in the queue ran out" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_str_equal(end_reason, words[i][0]))
            return words[i][1];
    return "of a cause that this program does not know";
}

const struct column event_columns[] = {
    { "ID", "id" },
    { "WHEN", "at", cell_ago },
    { "KIND", "kind", .alarming = "host_stale|host_reclaimed|fence|confirm_dead|orphan_found" },
    { "HOST", "agent_id" },
    { "SANDBOX", "sandbox_id" },
    { "CAUSE", "cause" },
    { "BY", "actor" },
    { "DETAIL", "detail" },
    { NULL },
};

char *explanation_summary(const json_t *explanation)
{
    json_t *miss = json_object_get(explanation, "nearest_miss");
    json_t *excess = json_object_get(explanation, "over_quota");
    if (excess)
        return g_strdup_printf("would be refused (over_quota): %s; eligible hosts: %.0f",
                               text_or_empty(excess, "error"),
                               field_number(explanation, "eligible"));
    if (*text_or_empty(explanation, "owner_agent_id"))
        return g_strdup_printf("would go to %s; eligible hosts: %.0f",
                               text_or_empty(explanation, "owner_agent_id"),
                               field_number(explanation, "eligible"));
    if (!json_is_object(miss))
        return g_strdup("would be refused: no host has registered");
    return g_strdup_printf("would be refused; the nearest miss is %s (%s), which %s",
                           text_or_empty(miss, "id"), text_or_empty(miss, "reason"),
                           text_or_empty(miss, "detail"));
}
