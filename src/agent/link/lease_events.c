#include "agent/link/lease_events.h"

#include "agent/link/rotation.h"
#include "base/clock.h"
#include "base/log.h"

#include <glib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void on_renewed(void *context, const struct tenure_lease *lease)
{
    (void)lease;
    struct lease_events *news = context;
    news->fault = 0;
    eventfd_write(news->fd, 1);
}

static void on_renewal_failed(void *context, const struct tenure_reply *reply)
{
    struct lease_events *news = context;
    rotation_note_reply(news->rotation, reply);

    /* A cause is logged once, and causes that alternate only every few seconds. */
    static const int64_t spacing_ms = 5000;
    int64_t now_ms = monotonic_ms();
    unsigned fault = g_str_hash(reply->error);
    if (!news->fault || (fault != news->fault && now_ms - news->fault_at_ms >= spacing_ms)) {
        log_warn("cannot renew the lease", "code", reply->status ? reply->code : "no answer",
                 "reason", reply->error);
        news->fault = fault;
        news->fault_at_ms = now_ms;
    }
    atomic_store(&news->ask_afresh, true);
    eventfd_write(news->fd, 1);
}

static void on_fenced(void *context, const char *cause)
{
    (void)context;
    log_warn("fenced: starting and stopping nothing", "cause", cause);
}

static void on_regained(void *context, const struct tenure_lease *lease)
{
    struct lease_events *news = context;
    log_info("holding the lease", "term", LOG_INT(lease->term));
    atomic_store(&news->ask_afresh, true);
}

void lease_events_open(struct lease_events *news, struct tenure_leaser_options *options,
                       struct rotation *rotation)
{
    *news =
        (struct lease_events){ .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .rotation = rotation };
    options->renewed = on_renewed;
    options->failed = on_renewal_failed;
    options->fenced = on_fenced;
    options->regained = on_regained;
    options->context = news;
}

bool lease_events_take(struct lease_events *news)
{
    eventfd_t count;
    eventfd_read(news->fd, &count);
    return atomic_exchange(&news->ask_afresh, false);
}

void lease_events_close(struct lease_events *news)
{
    close(news->fd);
}
