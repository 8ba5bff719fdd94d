#include "controller/background/refused_hosts.h"

#include <glib.h>

#include "base/api_limits.h"
#include "base/id.h"
#include "base/timer.h"

enum { ROUND_MS = 1000 };

struct refused_hosts {
    struct store *store;
    struct event *round;
    bool busy;
    json_t *claims; /* since the last round: a reason for each id */
    json_t *listed; /* by all controllers, as the last round read them */
};

static void on_round_over(void *caller, const struct answer *answer)
{
    struct refused_hosts *refused = caller;
    refused->busy = false;
    if (!answer->document)
        return;
    json_decref(refused->listed);
    refused->listed = json_loads(answer->document, 0, NULL);
}

static void on_round(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct refused_hosts *refused = argument;
    if (refused->busy || !store_is_up(refused->store))
        return;
    json_t *item = json_pack("{s:o, s:i}", "claims", refused->claims, "most", REFUSED_HOSTS_MAX);
    refused->claims = json_object();
    refused->busy = true;
    store_submit(refused->store, OP_NOTE_REFUSED_HOSTS, item, on_round_over, refused);
}

/* One that is listed is always heard, or a flood could make it seem to have gone quiet. */
void refused_hosts_note(struct refused_hosts *refused, const char *id, enum refusal reason)
{
    if (is_id(id) && (json_object_size(refused->claims) < REFUSED_HOSTS_MAX ||
                      json_object_get(refused->listed, id)))
        json_object_set_new(refused->claims, id, json_string(refusal_word(reason)));
}

int64_t refused_hosts_count(const struct refused_hosts *refused)
{
    return (int64_t)json_object_size(refused->listed);
}

struct refused_hosts *refused_hosts_start(struct event_base *base, struct store *store)
{
    struct refused_hosts *refused = g_new(struct refused_hosts, 1);
    *refused = (struct refused_hosts){ store, event_new(base, -1, EV_PERSIST, on_round, refused),
                                       .claims = json_object() };
    timer_start(refused->round, ROUND_MS);
    return refused;
}

void refused_hosts_free(struct refused_hosts *refused)
{
    event_free(refused->round);
    json_decref(refused->claims);
    json_decref(refused->listed);
    g_free(refused);
}
