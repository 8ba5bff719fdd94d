#include "agent/link/heartbeat.h"

#include "agent/link/rotation.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Until a controller has named the interval. */
enum { FIRST_RETRY_MS = 250, FIRST_TIMEOUT_MS = 2000 };

struct heartbeat {
    const struct controller_link *link;
    GThread *thread;
    int wake;

    GMutex lock; /* guards these: */
    json_t *offer;
    struct usage usage;
    char *new_token;
    bool stopping;

    /* The thread's own. */
    struct tenure_client *client;
    bool under_way, failing, draining;
    bool hides_slots; /* the controller is too old to know cannot_start */
    int64_t interval_ms;
    int64_t due_ms; /* 0 if one is to go out of turn */
};

static void add_totals(json_t *body, const char *kind, const struct resource_totals *totals)
{
    g_autofree char *cpu = g_strconcat("cpu_", kind, NULL);
    g_autofree char *memory = g_strconcat("memory_mb_", kind, NULL);
    g_autofree char *disk = g_strconcat("disk_mb_", kind, NULL);
    g_autofree char *slots = g_strconcat("net_slots_", kind, NULL);
    json_object_set_new(body, cpu, json_real((double)totals->millicpu / 1000));
    json_object_set_new(body, memory, json_integer(totals->memory_mb));
    json_object_set_new(body, disk, json_integer(totals->disk_mb));
    json_object_set_new(body, slots, json_integer(totals->net_slots));
}

static json_t *make_body(struct heartbeat *heartbeat)
{
    g_mutex_lock(&heartbeat->lock);
    json_t *body = json_deep_copy(heartbeat->offer);
    struct usage usage = heartbeat->usage;
    g_mutex_unlock(&heartbeat->lock);

    struct tenure_lease lease = tenure_leaser_lease(heartbeat->link->leaser);
    if (!lease.may_act || lease.term != usage.term)
        usage.managed = (struct resource_totals){ 0 };
    add_totals(body, "used", &usage.used);
    add_totals(body, "managed", &usage.managed);
    if (heartbeat->hides_slots && json_object_get(body, "cannot_start"))
        json_object_set_new(body, "net_slots_total", json_integer(0));
    json_object_set_new(body, "holder", json_string(heartbeat->link->holder));
    if (lease.term)
        json_object_set_new(body, "renew_latency_ms", json_integer(lease.latency_ms));
    return body;
}

static bool was_ignored(const json_t *reply, const char *field)
{
    size_t i;
    const json_t *name;
    json_array_foreach (json_object_get(reply, "ignored"), i, name) {
        if (g_strcmp0(json_string_value(name), field) == 0)
            return true;
    }
    return false;
}

/* Hosts that start together, or hear the same news, would otherwise beat together for good. So
 * would their renewals, which fall between the beats. */
static void shift_beat(struct heartbeat *heartbeat)
{
    heartbeat->due_ms =
        monotonic_ms() + (int64_t)(g_random_double() * (double)heartbeat->interval_ms);
}

static void on_reply(void *context, const struct tenure_reply *reply)
{
    struct heartbeat *heartbeat = context;
    rotation_note_reply(heartbeat->link->rotation, reply);
    bool failing = reply->status != 200;
    if (failing && !heartbeat->failing)
        log_warn("heartbeats are failing", "reason", reply->error);
    if (!failing && heartbeat->failing)
        log_info("heartbeats are getting through");
    heartbeat->failing = failing;
    heartbeat->under_way = false;
    if (failing)
        return;

    bool draining = field_flag(reply->json, "draining");
    if (draining != heartbeat->draining)
        log_info(draining ? "this host is draining" : "this host is no longer draining");
    heartbeat->draining = draining;

    int64_t interval_ms = field_integer(reply->json, "interval_ms");
    if (interval_ms > 0 && interval_ms != heartbeat->interval_ms) {
        heartbeat->interval_ms = interval_ms;
        if (heartbeat->due_ms)
            shift_beat(heartbeat);
    }

    bool ignored = was_ignored(reply->json, "cannot_start");
    if (ignored && !heartbeat->hides_slots)
        heartbeat->due_ms = 0;
    heartbeat->hides_slots = ignored;
}

static void take_new_token(struct heartbeat *heartbeat)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    if (heartbeat->new_token)
        tenure_client_set_token(heartbeat->client, heartbeat->new_token);
    g_clear_pointer(&heartbeat->new_token, g_free);
}

static void send_heartbeat(struct heartbeat *heartbeat)
{
    int64_t interval_ms = heartbeat->interval_ms;
    g_autofree char *path = g_strdup_printf("/v1/agents/%s/heartbeat", heartbeat->link->id);
    take_new_token(heartbeat);
    json_t *body = make_body(heartbeat);
    struct tenure_request request = {
        .path = path,
        .json = body,
        .timeout_ms = interval_ms ? interval_ms : FIRST_TIMEOUT_MS,
        .done = on_reply,
        .context = heartbeat,
    };
    if (interval_ms && !heartbeat->due_ms)
        shift_beat(heartbeat);
    else
        heartbeat->due_ms = monotonic_ms() + (interval_ms ? interval_ms : FIRST_RETRY_MS);
    heartbeat->under_way = tenure_client_send(heartbeat->client, &request) != NULL;
    json_decref(body);
}

static bool is_stopping(struct heartbeat *heartbeat)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    return heartbeat->stopping;
}

static void *run(void *context)
{
    struct heartbeat *heartbeat = context;
    struct pollfd watched[] = {
        { tenure_client_fd(heartbeat->client), POLLIN },
        { heartbeat->wake, POLLIN },
    };
    while (!is_stopping(heartbeat)) {
        if (!heartbeat->under_way && monotonic_ms() >= heartbeat->due_ms)
            send_heartbeat(heartbeat);
        int64_t wait_ms = heartbeat->due_ms - monotonic_ms();
        poll(watched, G_N_ELEMENTS(watched), heartbeat->under_way ? -1 : (int)MAX(wait_ms, 0));

        eventfd_t wakings;
        if (eventfd_read(heartbeat->wake, &wakings) == 0)
            heartbeat->due_ms = 0;
        tenure_client_step(heartbeat->client);
    }
    return NULL;
}

struct heartbeat *heartbeat_start(const struct controller_link *link, struct tenure_client *client,
                                  const json_t *offer, const struct usage *usage)
{
    struct heartbeat *heartbeat = g_new(struct heartbeat, 1);
    *heartbeat = (struct heartbeat){
        .link = link,
        .client = client,
        .offer = json_deep_copy(offer),
        .usage = *usage,
        .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    g_mutex_init(&heartbeat->lock);
    tenure_leaser_lend(link->leaser, client);
    heartbeat->thread = g_thread_new("heartbeat", run, heartbeat);
    return heartbeat;
}

void heartbeat_set_offer(struct heartbeat *heartbeat, const json_t *offer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    if (json_equal(offer, heartbeat->offer))
        return;
    json_decref(heartbeat->offer);
    heartbeat->offer = json_deep_copy(offer);
    eventfd_write(heartbeat->wake, 1);
}

void heartbeat_set_token(struct heartbeat *heartbeat, const char *token)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    g_free(heartbeat->new_token);
    heartbeat->new_token = g_strdup(token);
    eventfd_write(heartbeat->wake, 1);
}

static int64_t unmanaged_copies(const struct usage *usage)
{
    return usage->used.net_slots - usage->managed.net_slots;
}

static int64_t unmanaged_disk_mb(const struct usage *usage)
{
    return usage->used.disk_mb - usage->managed.disk_mb;
}

void heartbeat_set_usage(struct heartbeat *heartbeat, const struct usage *usage)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    /* The controller counts managed copies itself, as it places and ends them, so a change in those
     * can wait for the next heartbeat. Any other change is news, and is sent at once. */
    if (usage->term != heartbeat->usage.term ||
        unmanaged_copies(usage) != unmanaged_copies(&heartbeat->usage) ||
        unmanaged_disk_mb(usage) != unmanaged_disk_mb(&heartbeat->usage))
        eventfd_write(heartbeat->wake, 1);
    heartbeat->usage = *usage;
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    g_mutex_lock(&heartbeat->lock);
    heartbeat->stopping = true;
    g_mutex_unlock(&heartbeat->lock);
    eventfd_write(heartbeat->wake, 1);
    g_thread_join(heartbeat->thread);

    tenure_client_free(heartbeat->client);
    json_decref(heartbeat->offer);
    g_free(heartbeat->new_token);
    g_mutex_clear(&heartbeat->lock);
    close(heartbeat->wake);
    g_free(heartbeat);
}
