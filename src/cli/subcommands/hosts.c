/* tenure hosts, and tenure host. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/remote.h"
#include "cli/subcommands/table.h"
#include "cli/views.h"

const struct flag hosts_flags[] = {
    { "selector", FLAG_LABELS, "K=V[,K=V]", "Only hosts with these labels", "labels",
      .alias = "-l" },
    { "region", FLAG_TEXT, "REGION", "Only hosts in this region", "region" },
    { "stale", FLAG_SWITCH, NULL, "Only stale hosts", "stale" },
    { "fenced", FLAG_SWITCH, NULL, "Only fenced hosts", "fenced" },
    { "draining", FLAG_SWITCH, NULL, "Only draining hosts", "draining" },
    { NULL },
};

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
    return *text_of(host, "heartbeat_at") ? g_strconcat(age, " ago", NULL) : g_strdup("never");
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
    { NULL },
};

static const struct column host_record[] = {
    { "Host", "id" },
    { "Region", "region" },
    { "Labels", "labels" },
    { "Stale", "stale", .alarming = "yes" },
    { "Fenced", "fenced", .alarming = "yes" },
    { "Draining", "draining", .alarming = "yes" },
    { "Heartbeat", "heartbeat_age_seconds", cell_heartbeat },
    { "Lease", "lease_remaining_seconds", cell_lease },
    { "Term", "term" },
    { "Generation", "lease_gen" },
    { "CPU", "cpu", cell_share },
    { "Memory (MB)", "memory_mb", cell_share },
    { "Network slots", "net_slots", cell_share },
    { "Resources", "resources" },
    { "Resources used", "resources_used" },
    { "Artifacts", "artifacts" },
    { "Streams memory", "stream_memory" },
    { "Can freeze", "can_freeze" },
    { "Sandboxes", "sandboxes" },
    { NULL },
};

static const struct column hold_columns[] = {
    { "HOLD", "name" }, { "PLACED", "created_at", cell_ago }, { "BY", "actor" },
    { "MOVE", "move" }, { "DEADLINE", "deadline", cell_ago }, { "REASON", "reason" },
    { NULL },
};

void print_host(const json_t *host)
{
    print_record(host_record, host);
    if (json_array_size(json_object_get(host, "holds")) > 0) {
        say_blank();
        print_table(stdout, hold_columns, json_object_get(host, "holds"));
    }
}

static int trouble(const json_t *host)
{
    return 4 * field_flag(host, "fenced") + 2 * field_flag(host, "stale") +
           field_flag(host, "draining");
}

/* Only a stale host's counts, so that healthy hosts keep their places from one look to the next. */
static double silence_seconds(const json_t *host)
{
    if (!field_flag(host, "stale"))
        return 0;
    return *text_of(host, "heartbeat_at") ? field_number(host, "heartbeat_age_seconds") : INFINITY;
}

static int worse_first(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    if (trouble(a) != trouble(b))
        return trouble(b) - trouble(a);
    if (silence_seconds(a) != silence_seconds(b))
        return silence_seconds(a) > silence_seconds(b) ? -1 : 1;
    return strcmp(text_of(a, "id"), text_of(b, "id"));
}

static json_t *sorted(const json_t *hosts)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(hosts); i++)
        g_ptr_array_add(order, json_array_get(hosts, i));
    g_ptr_array_sort(order, worse_first);
    json_t *result = json_array();
    for (guint i = 0; i < order->len; i++)
        json_array_append(result, order->pdata[i]);
    return result;
}

int cmd_hosts(struct invocation *invocation)
{
    json_auto_t *filters = flag_fields(invocation);
    json_auto_t *found = remote_list(invocation, "/v1/agents", filters);
    json_auto_t *hosts = sorted(found);
    if (invocation->json)
        print_json(hosts);
    else
        print_table(stdout, host_columns, hosts);
    return EXIT_SUCCESS;
}

int cmd_host(struct invocation *invocation)
{
    g_autofree char *path = host_path(operand(invocation, 0), "");
    json_auto_t *host = remote_ask(invocation, "GET", path, NULL);
    if (invocation->json) {
        print_json(host);
        return EXIT_SUCCESS;
    }
    print_host(host);
    if (field_number(host, "sandboxes") > 0) {
        json_auto_t *filters =
            json_pack("{ss sb}", "owner_agent_id", operand(invocation, 0), "ended", false);
        json_auto_t *sandboxes = remote_list(invocation, "/v1/sandboxes", filters);
        say_blank();
        print_table(stdout, sandbox_columns, sandboxes);
    }
    return EXIT_SUCCESS;
}
