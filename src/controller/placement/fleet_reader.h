/* Keeps the snapshot of the fleet (core/fleet.h) up to date. Whoever needs to know how things stand
 * now asks for a read, and everyone who asks while one is under way shares the next. */
#pragma once

#include "core/queue.h"
#include "store/store.h"

struct fleet_reader *fleet_reader_new(struct event_base *base, struct store *store,
                                      struct queue *queue, const struct timing *timing);
void fleet_reader_free(struct fleet_reader *reader);

/* `refusal` is REFUSAL_NONE if the snapshot has been read. */
typedef void fleet_read_fn(void *caller, enum refusal refusal);

/* Calls back from the loop, after a read that began after this call. */
void fleet_reader_after_read(struct fleet_reader *reader, fleet_read_fn *done, void *caller);

/* Has a read begin soon, for nobody in particular. */
void fleet_reader_hurry(struct fleet_reader *reader);

/* Calls this after every read that succeeds, before anyone who asked for it. */
void fleet_reader_tell_first(struct fleet_reader *reader, fleet_read_fn *done, void *caller);

/* This controller has written something that the snapshot does not show. */
void fleet_reader_note_write(struct fleet_reader *reader);

/* Whether to read before using the snapshot. A small fleet is cheap enough to read after every
 * write, so that whoever tries Tenure by hand never meets the cache. A large one is read each tick.
 */
bool fleet_reader_is_behind(const struct fleet_reader *reader);

bool fleet_reader_is_reading(const struct fleet_reader *reader);

/* The database's clock, estimated from the last read. */
int64_t fleet_reader_now_ms(const struct fleet_reader *reader);

/* Takes a placement that may have committed, and frees it once a read has had the chance to show
 * it. */
void fleet_reader_free_after_read(struct fleet_reader *reader, struct pending_placement *pending);
