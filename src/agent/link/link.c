#include "agent/link/link.h"

#include "base/json.h"

enum { GUESSED_INTERVAL_MS = 1000, TIMEOUT_MIN_MS = 2000, RETRY_MAX_MS = 1000 };

/* Longer than between two inventories, and shorter than a poll, whose successor does the closing.
 */
enum { IDLE_INTERVALS = 2 };

struct tenure_call *link_post(const struct controller_link *link, const char *route, json_t *body,
                              int64_t timeout_ms, reply_fn *done, void *context)
{
    g_autofree char *path = g_strdup_printf("/v1/agents/%s/%s", link->id, route);
    json_object_set_new(body, "holder", json_string(link->holder));
    struct tenure_request request = {
        .path = path,
        .json = body,
        .timeout_ms = timeout_ms ? timeout_ms : link_timeout_ms(link),
        .done = done,
        .context = context,
    };
    struct tenure_call *call = tenure_client_send(link->client, &request);
    if (!call)
        g_error("out of memory");
    json_decref(body);
    return call;
}

void link_limit_idling(const struct controller_link *link)
{
    tenure_client_set_idle_limit(link->client, IDLE_INTERVALS * link_interval_ms(link));
}

int64_t link_interval_ms(const struct controller_link *link)
{
    int64_t interval_ms = tenure_leaser_lease(link->leaser).interval_ms;
    return interval_ms ? interval_ms : GUESSED_INTERVAL_MS;
}

int64_t link_timeout_ms(const struct controller_link *link)
{
    int64_t interval_ms = link_interval_ms(link);
    return MAX(interval_ms, TIMEOUT_MIN_MS);
}

int64_t link_retry_ms(const struct controller_link *link)
{
    int64_t interval_ms = link_interval_ms(link);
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
