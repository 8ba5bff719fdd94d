#include "controller/placement/fleet_reader.h"

#include "base/clock.h"
#include "base/timer.h"
#include "controller/placement/demand_fields.h"
#include "store/snapshot.h"

enum { SMALL_FLEET = 256, TURN_MS = 3, REST_MS = 2 };

struct listener {
    fleet_read_fn *done;
    void *caller;
};

/* Who is waiting for one read, and the pending placements that it will show. */
struct round {
    GArray *listeners;
    GPtrArray *placements;
};

struct fleet_reader {
    struct store *store;
    struct snapshot snapshot;
    struct round current, next;
    struct event *start, *tell;
    struct listener first;
    unsigned told;        /* of the current listeners */
    enum refusal refusal; /* of the current read */
    bool reading, written, written_before_read;
    int64_t started_at_ms, finished_at_ms, rest_until_ms;
};

static struct round round_new(void)
{
    return (struct round){ g_array_new(false, false, sizeof(struct listener)),
                           g_ptr_array_new_with_free_func(pending_placement_free) };
}

static void round_free(struct round *round)
{
    g_array_unref(round->listeners);
    g_ptr_array_unref(round->placements);
}

static void on_start(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct fleet_reader *reader = argument;
    struct round emptied = reader->current;
    reader->current = reader->next;
    reader->next = emptied;
    reader->reading = true;
    reader->written_before_read = reader->written;
    reader->written = false;
    reader->started_at_ms = monotonic_ms();
    snapshot_read(reader->store, &reader->snapshot);
}

static void schedule(struct fleet_reader *reader)
{
    if (!reader->reading && reader->next.listeners->len && !evtimer_pending(reader->start, NULL))
        timer_start(reader->start, reader->rest_until_ms - monotonic_ms());
}

/* There may be thousands of listeners, so the loop gets a rest every few milliseconds. */
static void on_tell(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct fleet_reader *reader = argument;
    GArray *listeners = reader->current.listeners;
    for (int64_t until_ms = monotonic_ms() + TURN_MS; reader->told < listeners->len;) {
        if (!reader->refusal && monotonic_ms() >= until_ms) {
            timer_start(reader->tell, REST_MS);
            return;
        }
        struct listener listener = g_array_index(listeners, struct listener, reader->told++);
        listener.done(listener.caller, reader->refusal);
    }
    g_array_set_size(listeners, 0);
    reader->told = 0;
    reader->reading = false;
    schedule(reader);
}

static void on_read(void *caller, const struct answer *answer)
{
    struct fleet_reader *reader = caller;
    if (!answer->refusal) {
        /* Reads take at most half of the time, however many refusals ask for them. */
        int64_t now_ms = monotonic_ms(), took_ms = now_ms - reader->started_at_ms;
        reader->finished_at_ms = now_ms;
        reader->rest_until_ms = now_ms + MIN(took_ms - 1, reader->snapshot.timing->tick_ms / 2);
    }
    reader->written_before_read = false;
    g_ptr_array_set_size(reader->current.placements, 0);
    reader->refusal = answer->refusal;
    if (!answer->refusal && reader->first.done)
        reader->first.done(reader->first.caller, REFUSAL_NONE);
    on_tell(-1, 0, reader);
}

struct fleet_reader *fleet_reader_new(struct event_base *base, struct store *store,
                                      struct queue *queue, const struct timing *timing)
{
    struct fleet_reader *reader = g_new(struct fleet_reader, 1);
    *reader =
        (struct fleet_reader){ store,
                               { queue->fleet, timing, on_read, reader, queue, demand_from_text },
                               round_new(),
                               round_new(),
                               evtimer_new(base, on_start, reader),
                               evtimer_new(base, on_tell, reader),
                               .written = true };
    return reader;
}

void fleet_reader_free(struct fleet_reader *reader)
{
    reader->refusal = REFUSAL_STOPPING;
    on_tell(-1, 0, reader);
    for (unsigned i = 0; i < reader->next.listeners->len; i++) {
        struct listener listener = g_array_index(reader->next.listeners, struct listener, i);
        listener.done(listener.caller, REFUSAL_STOPPING);
    }
    round_free(&reader->current);
    round_free(&reader->next);
    event_free(reader->start);
    event_free(reader->tell);
    g_free(reader->snapshot.since);
    g_free(reader);
}

void fleet_reader_after_read(struct fleet_reader *reader, fleet_read_fn *done, void *caller)
{
    struct listener listener = { done, caller };
    g_array_append_val(reader->next.listeners, listener);
    schedule(reader);
}

static void ignore(void *caller, enum refusal refusal)
{
    (void)caller, (void)refusal;
}

void fleet_reader_hurry(struct fleet_reader *reader)
{
    if (!reader->next.listeners->len)
        fleet_reader_after_read(reader, ignore, NULL);
}

void fleet_reader_tell_first(struct fleet_reader *reader, fleet_read_fn *done, void *caller)
{
    reader->first = (struct listener){ done, caller };
}

void fleet_reader_note_write(struct fleet_reader *reader)
{
    reader->written = true;
}

bool fleet_reader_is_behind(const struct fleet_reader *reader)
{
    return (reader->written || reader->written_before_read) &&
           reader->snapshot.fleet->hosts->len <= SMALL_FLEET;
}

int64_t fleet_reader_now_ms(const struct fleet_reader *reader)
{
    return reader->snapshot.fleet->read_at_ms + monotonic_ms() - reader->finished_at_ms;
}

bool fleet_reader_is_reading(const struct fleet_reader *reader)
{
    return reader->reading;
}

void fleet_reader_free_after_read(struct fleet_reader *reader, struct pending_placement *pending)
{
    g_ptr_array_add(reader->next.placements, pending);
}
