#include "agent/link/uplink.h"

#include "base/json.h"

enum { GUESSED_INTERVAL_MS = 1000, TIMEOUT_MIN_MS = 2000, RETRY_MAX_MS = 1000 };

struct tenure_call *uplink_post(const struct uplink *uplink, const char *route, json_t *body,
                                int64_t timeout_ms, reply_fn *done, void *context)
{
    g_autofree char *path = g_strdup_printf("/v1/agents/%s/%s", uplink->id, route);
    json_object_set_new(body, "holder", json_string(uplink->holder));
    struct tenure_request request = {
        .path = path,
        .json = body,
        .timeout_ms = timeout_ms ? timeout_ms : uplink_timeout_ms(uplink),
        .done = done,
        .context = context,
    };
    struct tenure_call *call = tenure_client_send(uplink->client, &request);
    if (!call)
        g_error("out of memory");
    json_decref(body);
    return call;
}

int64_t uplink_interval_ms(const struct uplink *uplink)
{
    int64_t interval_ms = tenure_leaser_lease(uplink->leaser).interval_ms;
    return interval_ms ? interval_ms : GUESSED_INTERVAL_MS;
}

int64_t uplink_timeout_ms(const struct uplink *uplink)
{
    int64_t interval_ms = uplink_interval_ms(uplink);
    return MAX(interval_ms, TIMEOUT_MIN_MS);
}

int64_t uplink_retry_ms(const struct uplink *uplink)
{
    int64_t interval_ms = uplink_interval_ms(uplink);
    return (int64_t)(g_random_double_range(0.5, 1) * (double)MIN(interval_ms / 2, RETRY_MAX_MS));
}

bool reply_applied(const struct tenure_reply *reply)
{
    return reply->status == 200 && field_flag(reply->json, "applied");
}

const char *reply_reason(const struct tenure_reply *reply)
{
    return reply->status == 200 ? field_text(reply->json, "reason") : reply->error;
}
