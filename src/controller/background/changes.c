#include "controller/background/changes.h"

#include <glib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/timer.h"

enum { SHARED_POLL_MS = 20 };

struct changes {
    struct event_base *base;
    struct store *store;
    GHashTable *topics; /* name to a GQueue of watchers */
    char *since;        /* what the last poll could see */
    json_t *announced;  /* our own transactions since then */
    bool polling, poll_again, stopped;
    struct event *shared_poll;
    int64_t shared_until_ms;
};

struct watcher {
    struct changes *changes;
    char *topic;
    woken_fn *woken;
    void *owner;
    struct event *timer;
    bool waiting, changed, cancelled;
    int64_t spacing_ms, quiet_until_ms, wait_until_ms;
    GList link;
};

static void on_watcher_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct watcher *watcher = argument;
    enum wakening why = watcher->cancelled ? WOKEN_TO_STOP
                        : watcher->changed ? WOKEN_BY_CHANGE
                                           : WOKEN_BY_TIME;
    evtimer_del(watcher->timer);
    if (why == WOKEN_BY_CHANGE)
        watcher->quiet_until_ms = monotonic_ms() + watcher->spacing_ms;
    watcher->waiting = watcher->changed = false;
    watcher->woken(watcher->owner, why);
}

struct watcher *watcher_new(struct changes *changes, const char *topic, const char *id,
                            woken_fn *woken, void *owner)
{
    struct watcher *watcher = g_new(struct watcher, 1);
    *watcher = (struct watcher){ changes, g_strjoin(" ", topic, id, NULL), woken,
                                 owner,   .cancelled = changes->stopped,   .link.data = watcher };
    watcher->timer = evtimer_new(changes->base, on_watcher_timer, watcher);

    GQueue *watchers = g_hash_table_lookup(changes->topics, watcher->topic);
    if (!watchers) {
        watchers = g_queue_new();
        g_hash_table_insert(changes->topics, g_strdup(watcher->topic), watchers);
    }
    g_queue_push_tail_link(watchers, &watcher->link);
    return watcher;
}

static void wake_if_due(struct watcher *watcher)
{
    if (!watcher->waiting || !(watcher->changed || watcher->cancelled))
        return;
    int64_t delay_ms = MIN(watcher->quiet_until_ms, watcher->wait_until_ms) - monotonic_ms();
    if (delay_ms > 0 && !watcher->cancelled)
        timer_start(watcher->timer, delay_ms);
    else
        event_active(watcher->timer, EV_TIMEOUT, 0);
}

void watcher_space(struct watcher *watcher, int64_t spacing_ms)
{
    watcher->spacing_ms = spacing_ms;
}

void watcher_wait(struct watcher *watcher, int64_t delay_ms)
{
    watcher->waiting = true;
    watcher->wait_until_ms = monotonic_ms() + delay_ms;
    timer_start(watcher->timer, delay_ms);
    wake_if_due(watcher);
}

void watcher_cancel(void *pointer)
{
    struct watcher *watcher = pointer;
    watcher->cancelled = true;
    wake_if_due(watcher);
}

void watcher_free(struct watcher *watcher)
{
    GQueue *watchers = g_hash_table_lookup(watcher->changes->topics, watcher->topic);
    g_queue_unlink(watchers, &watcher->link);
    if (!watchers->length)
        g_hash_table_remove(watcher->changes->topics, watcher->topic);
    event_free(watcher->timer);
    g_free(watcher->topic);
    g_free(watcher);
}

static void wake_topic(void *topic, void *watchers, void *changes)
{
    (void)topic;
    for (GList *link = watchers ? ((GQueue *)watchers)->head : NULL; link; link = link->next) {
        struct watcher *watcher = link->data;
        watcher->changed = true;
        watcher->cancelled |= ((struct changes *)changes)->stopped;
        wake_if_due(watcher);
    }
}

void changes_notice(struct changes *changes, const char *topic)
{
    wake_topic(NULL, g_hash_table_lookup(changes->topics, topic), changes);
}

void changes_note_announced(struct changes *changes, const char *transaction)
{
    json_array_append_new(changes->announced, json_string(transaction));
}

static void on_polled(void *caller, const struct answer *answer)
{
    struct changes *changes = caller;
    json_auto_t *found = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    json_t *topics = json_object_get(found, "topics");
    g_free(changes->since);
    changes->since = g_strdup(field_text(found, "snapshot"));

    /* Where we cannot tell what has changed, everyone looks for themselves. */
    if (!json_is_array(topics))
        g_hash_table_foreach(changes->topics, wake_topic, changes);
    for (size_t i = 0; i < json_array_size(topics); i++)
        changes_notice(changes, json_string_value(json_array_get(topics, i)));

    changes->polling = false;
    if (changes->poll_again)
        changes_poll(changes);
}

void changes_poll(struct changes *changes)
{
    changes->poll_again = changes->polling;
    if (changes->polling || changes->stopped)
        return;
    changes->polling = g_hash_table_size(changes->topics) > 0;
    if (changes->polling)
        store_submit(
            changes->store, OP_FIND_CHANGES,
            json_pack("{s:s?, s:O}", "since", changes->since, "announced", changes->announced),
            on_polled, changes);
    else
        g_clear_pointer(&changes->since, g_free);
    json_array_clear(changes->announced);
}

static void on_shared_poll(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct changes *changes = argument;
    if (monotonic_ms() > changes->shared_until_ms)
        event_del(changes->shared_poll);
    else if (store_is_up(changes->store))
        changes_poll(changes);
}

void changes_expect_others(struct changes *changes, int64_t until_ms)
{
    changes->shared_until_ms = until_ms;
    if (!changes->stopped)
        timer_start(changes->shared_poll, SHARED_POLL_MS);
}

struct changes *changes_new(struct event_base *base, struct store *store)
{
    struct changes *changes = g_new(struct changes, 1);
    *changes = (struct changes){ base, store, .announced = json_array() };
    changes->topics =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    changes->shared_poll = event_new(base, -1, EV_PERSIST, on_shared_poll, changes);
    return changes;
}

void changes_stop(struct changes *changes)
{
    changes->stopped = true;
    event_del(changes->shared_poll);
    g_hash_table_foreach(changes->topics, wake_topic, changes);
}

/* Owners that are still waiting finish here, without the loop. */
void changes_free(struct changes *changes)
{
    while (g_hash_table_size(changes->topics)) {
        GHashTableIter topics;
        void *watchers;
        g_hash_table_iter_init(&topics, changes->topics);
        g_hash_table_iter_next(&topics, NULL, &watchers);
        on_watcher_timer(-1, 0, g_queue_peek_head(watchers));
    }
    g_hash_table_unref(changes->topics);
    event_free(changes->shared_poll);
    json_decref(changes->announced);
    g_free(changes->since);
    g_free(changes);
}
