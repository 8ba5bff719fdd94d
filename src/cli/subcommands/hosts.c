/* tenure hosts and tenure host. An operator who lists a large fleet is looking for trouble, so
 * the listing is sorted here with the worst first: fenced, then stale, then unable to start
 * anything, then draining, then with a faulty template. */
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

static int severity(const json_t *host)
{
    bool cannot_start = *text_or_empty(host, "cannot_start");
    bool withholds = json_object_size(json_object_get(host, "template_faults")) > 0;
    return 16 * field_flag(host, "fenced") + 8 * field_flag(host, "stale") + 4 * cannot_start +
           2 * field_flag(host, "draining") + withholds;
}

/* How long a stale host has been silent. It is 0 for the others, whose heartbeats' ages keep
 * changing and would shuffle the listing from one look to the next. */
static double silence_seconds(const json_t *host)
{
    if (!field_flag(host, "stale"))
        return 0;
    return *text_or_empty(host, "heartbeat_at") ? field_number(host, "heartbeat_age_seconds")
                                                : INFINITY;
}

static int worse_first(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    if (severity(a) != severity(b))
        return severity(b) - severity(a);
    if (silence_seconds(a) != silence_seconds(b))
        return silence_seconds(a) > silence_seconds(b) ? -1 : 1;
    return strcmp(text_or_empty(a, "id"), text_or_empty(b, "id"));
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

int hosts_main(struct invocation *invocation)
{
    json_auto_t *filters = flag_fields(invocation);
    json_auto_t *found = remote_list(invocation, "/v1/agents", filters);
    json_auto_t *hosts = sorted(found);
    print_listing(invocation->json, host_columns, hosts);
    return EXIT_SUCCESS;
}

int host_main(struct invocation *invocation)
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
