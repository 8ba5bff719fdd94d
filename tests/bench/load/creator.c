#include "creator.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

enum { CREATE_TIMEOUT_MS = 30000, CREATE_RETRY_MS = 250 };

struct creator {
    struct fleet *fleet;
    int per_second;
    struct pool *pool;
    struct event *timer;
    int64_t started_us, begun;
    GQueue unanswered; /* oldest first */
};

struct create {
    struct turn turn; /* first, so that a turn is its create */
    struct creator *creator;
    int64_t number, due_us;
    struct event *retry;
    GList link;
};

static void create_free(struct create *create)
{
    g_queue_unlink(&create->creator->unanswered, &create->link);
    event_free(create->retry);
    g_free(create);
}

static void send_create(struct turn *turn, struct connection *connection, replied_fn *replied,
                        void *caller)
{
    char body[128];
    int bytes = snprintf(body, sizeof body,
                         "{\"id\":\"steady-%" PRId64 "\",\"cpu\":0.1,\"memory_mb\":128,"
                         "\"labels\":{\"polls\":\"yes\"}}",
                         ((struct create *)turn)->number);
    struct request request = {
        "POST", "/v1/sandboxes", NULL, body, (size_t)bytes, CREATE_TIMEOUT_MS,
    };
    connection_send(connection, &request, replied, caller);
}

static void on_create_reply(struct turn *turn, const struct reply *reply)
{
    struct create *create = (struct create *)turn;
    struct tally *tally = &create->creator->fleet->tallies[CALL_CREATE];
    if (reply->status == 200 || reply->status == 201) {
        tally_success(tally, g_get_monotonic_time() - create->due_us);
        create_free(create);
        return;
    }
    tally_error(tally, reply);
    struct timeval delay = timeval_from_ms(CREATE_RETRY_MS);
    evtimer_add(create->retry, &delay);
}

static void on_retry(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    struct create *create = self;
    pool_queue(create->creator->pool, &create->turn);
}

static int64_t next_due_us(const struct creator *creator)
{
    return creator->started_us + creator->begun * G_USEC_PER_SEC / creator->per_second;
}

static void begin_create(struct creator *creator)
{
    struct create *create = g_new(struct create, 1);
    *create = (struct create){
        .turn = { send_create, on_create_reply },
        .creator = creator,
        .number = creator->begun,
        .due_us = next_due_us(creator),
        .retry = evtimer_new(creator->fleet->target->base, on_retry, create),
        .link.data = create,
    };
    creator->begun++;
    g_queue_push_tail_link(&creator->unanswered, &create->link);
    pool_queue(creator->pool, &create->turn);
}

static void on_due(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    struct creator *creator = self;
    int64_t now_us = g_get_monotonic_time();
    while (next_due_us(creator) <= now_us)
        begin_create(creator);
    int64_t wait_us = next_due_us(creator) - now_us;
    struct timeval delay = { wait_us / G_USEC_PER_SEC, wait_us % G_USEC_PER_SEC };
    evtimer_add(creator->timer, &delay);
}

struct creator *creator_new(struct fleet *fleet, int per_second)
{
    struct creator *creator = g_new(struct creator, 1);
    *creator = (struct creator){ fleet, per_second, pool_new(fleet->target, CREATOR_CONNECTIONS),
                                 evtimer_new(fleet->target->base, on_due, creator) };
    return creator;
}

void creator_start(struct creator *creator)
{
    creator->started_us = g_get_monotonic_time();
    if (creator->per_second)
        event_active(creator->timer, EV_TIMEOUT, 0);
}

int creator_unanswered(const struct creator *creator, int64_t before_us)
{
    int count = 0;
    for (const GList *link = creator->unanswered.head; link; link = link->next)
        count += ((const struct create *)link->data)->due_us < before_us;
    return count;
}

void creator_free(struct creator *creator)
{
    pool_free(creator->pool);
    for (GList *link = creator->unanswered.head, *next; link; link = next) {
        next = link->next;
        create_free(link->data);
    }
    event_free(creator->timer);
    g_free(creator);
}
