/* The event loop's link to the controller: an HTTP client, the leaser that renews the lease, and
 * the names that this host goes by. Every write that the loop makes is posted through here, so
 * each carries the holder. Timeouts and retry delays are derived from the controller's renew
 * interval, so that the agent needs no timing settings of its own. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <tenure/tenure.h>

#include "base/json.h"
#include "base/timer.h"

struct controller_link {
    struct event_base *base;
    struct tenure_client *client;
    struct tenure_leaser *leaser;
    const char *id, *holder;
    const struct tenure_endpoint *endpoint; /* for streams, which dial for themselves */
    struct rotation *rotation;              /* to be told of replies that may refuse the token */
};

typedef void reply_fn(void *context, const struct tenure_reply *reply);

/* Posts to /v1/agents/{id}/ followed by the route, adding the holder. Takes the body. A timeout of
 * 0 is link_timeout_ms. */
struct tenure_call *link_post(const struct controller_link *link, const char *route, json_t *body,
                              int64_t timeout_ms, reply_fn *done, void *context);

/* Lets the connections for writes close when the host has little to say. Call it when the interval
 * may have changed. */
void link_limit_idling(const struct controller_link *link);

/* The renew interval, or a guess before the first grant. */
int64_t link_interval_ms(const struct controller_link *link);

/* How long to allow a call that is not a long poll, and to wait before repeating a write that
 * failed. */
int64_t link_timeout_ms(const struct controller_link *link);
int64_t link_retry_ms(const struct controller_link *link);

bool reply_applied(const struct tenure_reply *reply);

/* Why it did not apply, in words. */
const char *reply_reason(const struct tenure_reply *reply);
