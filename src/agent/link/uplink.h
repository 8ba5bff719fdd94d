/* The host routes, as the agent's event loop calls them, and the lease that they are made under. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <tenure/tenure.h>

#include "base/json.h"
#include "base/timer.h"

struct uplink {
    struct event_base *base;
    struct tenure_client *client;
    struct tenure_leaser *leaser;
    const char *id, *holder;
};

typedef void reply_fn(void *context, const struct tenure_reply *reply);

/* Posts to /v1/agents/{id}/ followed by the route, adding the holder. Takes the body. A timeout of
 * 0 is uplink_timeout_ms. */
struct tenure_call *uplink_post(const struct uplink *uplink, const char *route, json_t *body,
                                int64_t timeout_ms, reply_fn *done, void *context);

/* The renew interval, or a guess before the first grant. */
int64_t uplink_interval_ms(const struct uplink *uplink);

/* How long to allow a call that is not held, and to wait before repeating a write that failed. */
int64_t uplink_timeout_ms(const struct uplink *uplink);
int64_t uplink_retry_ms(const struct uplink *uplink);

bool reply_applied(const struct tenure_reply *reply);

/* Why it did not apply, in words. */
const char *reply_reason(const struct tenure_reply *reply);
