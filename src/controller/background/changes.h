/* Wakes requests that are waiting, such as a work poll, when what they wait for may have changed.
 * Each watches a topic, and the database says which topics have changed (43_changes.sql): for this
 * controller's own writes as they commit, and for everyone else's when it is polled, once a tick or
 * more often. One poll serves all the watchers, so a request that is only waiting costs the
 * database nothing. No handler wakes anything itself. */
#pragma once

#include "store/store.h"

struct changes;

struct changes *changes_new(struct event_base *base, struct store *store);

/* Looks for changes now, or as soon as the look under way is over. */
void changes_poll(struct changes *changes);

/* The database has said that this topic has changed. */
void changes_notice(struct changes *changes, const char *topic);

/* It has said so for this transaction's urgent topics, which the next poll can then leave out. */
void changes_note_announced(struct changes *changes, const char *transaction);

/* Another controller is at work, whose writes we hear nothing of: poll often until then. */
void changes_expect_others(struct changes *changes, int64_t until_ms);

/* Cancels every watcher, present and future. */
void changes_stop(struct changes *changes);
void changes_free(struct changes *changes);

/* A watcher is either looking or waiting, and starts out looking, so that a change which races with
 * the owner's first read is not missed. A look ends with watcher_wait or watcher_free. */
struct watcher;

enum wakening {
    WOKEN_BY_CHANGE,
    WOKEN_BY_TIME,
    WOKEN_TO_STOP, /* the owner must finish, and free the watcher */
};

typedef void woken_fn(void *owner, enum wakening why);

/* The topic is "host", "sandbox" or "command" with an id, "endpoints" with a project, "events"
 * with a project or NULL, or "room". */
struct watcher *watcher_new(struct changes *changes, const char *topic, const char *id,
                            woken_fn *woken, void *owner);

/* Calls `woken` from the loop: after delay_ms, or at a change, one during the look included. */
void watcher_wait(struct watcher *watcher, int64_t delay_ms);

/* The first change still wakes it at once, but each later one waits until this long after the last.
 */
void watcher_space(struct watcher *watcher, int64_t spacing_ms);

/* Has it woken to stop, once any look is over. Fits call_watch. */
void watcher_cancel(void *watcher);

void watcher_free(struct watcher *watcher);
