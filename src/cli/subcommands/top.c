/* tenure top: what sandboxes are using now, busiest first. A host takes a quarter of a second to
 * measure one, so several are asked at a time. */
#include <poll.h>
#include <stdlib.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

enum { AT_A_TIME = 16, MEASURE_TIMEOUT_MS = 10000 };

struct measurement {
    json_t *row;
    struct tenure_reply reply;
    size_t *under_way;
};

static json_t *named_sandboxes(struct invocation *invocation)
{
    json_t *sandboxes = json_array();
    require_sandbox_ids(operands_from(invocation, 0));
    for (char **id = operands_from(invocation, 0); *id; id++)
        json_array_append_new(sandboxes, json_pack("{ss}", "id", *id));
    return sandboxes;
}

static json_t *live_sandboxes(struct invocation *invocation)
{
    json_auto_t *filters = json_pack("{sb}", "ended", false);
    json_auto_t *listed = remote_list(invocation, "/v1/sandboxes", filters);
    json_t *sandboxes = json_array(), *sandbox;
    size_t i;
    json_array_foreach (listed, i, sandbox) {
        const char *status = text_or_empty(sandbox, "status");
        if (g_str_equal(status, "running") || g_str_equal(status, "paused"))
            json_array_append_new(sandboxes,
                                  fields_picked(sandbox, (const char *[]){ "id", NULL }));
    }
    return sandboxes;
}

static void on_measured(void *context, const struct tenure_reply *reply)
{
    struct measurement *measurement = context;
    measurement->reply = *reply;
    json_incref(reply->json);
    --*measurement->under_way;
}

static void measure(struct tenure_client *client, struct measurement *measurements, size_t count)
{
    size_t under_way = 0;
    for (size_t next = 0; next < count || under_way > 0;) {
        for (; next < count && under_way < AT_A_TIME; next++, under_way++) {
            g_autofree char *path =
                sandbox_path(text_or_empty(measurements[next].row, "id"), "/stats");
            struct tenure_request request = { .path = path,
                                              .timeout_ms = MEASURE_TIMEOUT_MS,
                                              .done = on_measured,
                                              .context = &measurements[next] };
            measurements[next].under_way = &under_way;
            if (!tenure_client_send(client, &request))
                quit(EXIT_FAILURE, "out of memory");
        }
        poll(&(struct pollfd){ tenure_client_fd(client), POLLIN }, 1, -1);
        tenure_client_step(client);
    }
}

static int busiest_first(const void *one, const void *other)
{
    static const char *const keys[] = { "cpu_used", "memory_mb_used" };
    const struct measurement *a = one, *b = other;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        double more = field_number(b->reply.json, keys[i]) - field_number(a->reply.json, keys[i]);
        if (more != 0)
            return more > 0 ? 1 : -1;
    }
    return g_strcmp0(field_text(a->row, "id"), field_text(b->row, "id"));
}

static char *cell_tenths(const json_t *row, const char *field)
{
    return g_strdup_printf("%.1f", field_number(row, field));
}

int top_main(struct invocation *invocation)
{
    static const struct column columns[] = {
        { "SANDBOX", "id" },
        { "CPU", "cpu_used" },
        { "CPU TIME", "cpu_seconds", cell_seconds },
        { "MEMORY MB", "memory_mb_used", cell_tenths },
        { "DISK MB", "disk_mb_used", cell_tenths },
        { "PROCESSES", "processes" },
        { NULL },
    };
    bool are_named = invocation->operands->len > 0;
    json_auto_t *sandboxes = are_named ? named_sandboxes(invocation) : live_sandboxes(invocation);
    size_t count = json_array_size(sandboxes);
    g_autofree struct measurement *measurements = g_new0(struct measurement, count + 1);
    for (size_t i = 0; i < count; i++)
        measurements[i].row = json_array_get(sandboxes, i);
    measure(remote_client(invocation), measurements, count);
    qsort(measurements, count, sizeof *measurements, busiest_first);

    int status = EXIT_SUCCESS;
    json_auto_t *rows = json_array();
    for (struct measurement *measurement = measurements; measurement < measurements + count;
         measurement++) {
        g_auto(Reply) reply = measurement->reply;
        const char *id = text_or_empty(measurement->row, "id");
        if (reply.status == 200) {
            json_object_update_missing(measurement->row, reply.json);
            json_array_append(rows, measurement->row);
        } else if (are_named || !g_str_equal(reply.code, "not_running")) {
            g_autofree char *lack = g_strconcat(id, ": top needs streams", NULL);
            remote_complain(refusal_lacks_streams(&reply) ? lack : id, &reply);
            status = EXIT_FAILURE;
        }
    }
    print_listing(invocation->json, columns, rows);
    return status;
}
