/* A closed loop: each reply sends the next request, so the rate is the server's own. */
#include <stdbool.h>

#include "load.h"
#include "tally.h"

enum { FLOOD_TIMEOUT_MS = 30000 };

struct flood {
    const struct options *options;
    const struct workload *workload;
    struct event_base *base;
    GQueue idle_hosts;
    int64_t *versions;
    GString *path, *body;
    int64_t started_us, sent, succeeded;
    int busy_lanes;
    struct tally tally;
};

struct lane {
    struct flood *flood;
    struct connection *connection;
    int host;
    int64_t sent_us;
};

static replied_fn on_reply;

static bool is_over(const struct flood *flood, int64_t now_us)
{
    const struct options *options = flood->options;
    if (options->count)
        return flood->sent == options->count;
    bool warming_up = flood->sent < options->warm_up;
    return !warming_up && (double)(now_us - flood->started_us) >= options->seconds * G_USEC_PER_SEC;
}

static void send_next(struct lane *lane)
{
    struct flood *flood = lane->flood;
    lane->sent_us = g_get_monotonic_time();
    if (is_over(flood, lane->sent_us)) {
        if (--flood->busy_lanes == 0)
            event_base_loopexit(flood->base, NULL);
        return;
    }
    struct request request = { .method = "POST", .timeout_ms = FLOOD_TIMEOUT_MS };
    lane->host = GPOINTER_TO_INT(g_queue_pop_head(&flood->idle_hosts));
    flood->workload->compose(flood->options, lane->host, flood->versions[lane->host],
                             g_string_truncate(flood->path, 0), g_string_truncate(flood->body, 0),
                             &request);
    request.path = flood->path->str;
    request.body = flood->body->str;
    request.body_bytes = flood->body->len;
    flood->sent++;
    connection_send(lane->connection, &request, on_reply, lane);
}

static void on_reply(void *self, const struct reply *reply)
{
    struct lane *lane = self;
    struct flood *flood = lane->flood;
    int64_t version = flood->workload->accept(flood->options, reply);
    if (version < 0)
        tally_error(&flood->tally, reply);
    else if (flood->succeeded++ < flood->options->warm_up)
        flood->started_us = g_get_monotonic_time();
    else
        tally_success(&flood->tally, g_get_monotonic_time() - lane->sent_us);
    flood->versions[lane->host] = MAX(flood->versions[lane->host], version);
    g_queue_push_tail(&flood->idle_hosts, GINT_TO_POINTER(lane->host));
    send_next(lane);
}

void flood_run(const struct target *target, const struct options *options,
               const struct workload *workload)
{
    int lane_count = MIN(options->connections, options->hosts);
    g_autofree struct lane *lanes = g_new0(struct lane, lane_count);
    g_autofree int64_t *versions = g_new0(int64_t, options->hosts);
    g_autoptr(GString) path = g_string_new("");
    g_autoptr(GString) body = g_string_new("");
    struct flood flood = { options, workload, target->base, G_QUEUE_INIT, versions, path, body };
    for (int host = 0; host < options->hosts; host++)
        g_queue_push_tail(&flood.idle_hosts, GINT_TO_POINTER(host));

    flood.started_us = g_get_monotonic_time();
    flood.busy_lanes = lane_count;
    for (int i = 0; i < lane_count; i++) {
        lanes[i] = (struct lane){ &flood, connection_new(target) };
        send_next(&lanes[i]);
    }
    event_base_dispatch(target->base);

    double seconds = (double)(g_get_monotonic_time() - flood.started_us) / G_USEC_PER_SEC;
    print_report(json_pack("{sf so}", "seconds", seconds, "requests", tally_take(&flood.tally)));
    for (int i = 0; i < lane_count; i++)
        connection_free(lanes[i].connection);
    g_queue_clear(&flood.idle_hosts);
}
