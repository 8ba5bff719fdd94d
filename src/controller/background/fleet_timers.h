/* This controller's view of the fleet's timers. They are kept in the database, where statements
 * read them for themselves, so nothing that is granted or judged depends on this copy. It paces the
 * controller's own work. It starts as the flags, and each read of the fleet brings it up to date.
 */
#pragma once

#include "core/timing.h"
#include "store/store.h"

typedef void timers_fn(void *caller);

/* `timing` holds the flags, and is rewritten whenever the fleet's timers differ from it. `changed`
 * is called after that. */
struct fleet_timers *fleet_timers_new(struct store *store, struct timing *timing,
                                      timers_fn *changed, void *caller);

/* Offers the flags and learns the outcome, so that the first host to be served is told the right
 * timers. Calls `started` even if that fails, since every tick offers them again. */
void fleet_timers_start(struct fleet_timers *timers, timers_fn *started);

/* A new item that says who this controller is and what its flags are. */
json_t *fleet_timers_introduction(const struct fleet_timers *timers);

/* The text of NOTICE_TIMERS. */
void fleet_timers_learn(struct fleet_timers *timers, const char *document);

/* The text of NOTICE_DISAGREEING. True if fewer now disagree, as when some controller's flags have
 * become the fleet's timers. */
bool fleet_timers_note_disagreeing(struct fleet_timers *timers, const char *count);

/* How many live controllers, this one included, have flags that are not the fleet's timers. */
int64_t fleet_timers_disagreeing(const struct fleet_timers *timers);

void fleet_timers_log(const struct fleet_timers *timers);

/* Neither function is called after this. */
void fleet_timers_stop(struct fleet_timers *timers);
void fleet_timers_free(struct fleet_timers *timers);

/* `base`, with the four timers that the object has. Gives NULL, or why they cannot work together,
 * for the caller to g_free. */
char *timing_from_json(struct timing *base, const json_t *object);
