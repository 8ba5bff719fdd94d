/* Name lookup that does not block the loop. It goes through the system's resolver, as libpq's own
 * would, on a thread that shares nothing with the caller. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct name_lookup;

/* addresses is NULL-terminated, numeric, and empty on failure. The callee frees it (g_strfreev). */
typedef void resolved_fn(void *caller, char **addresses);

/* NULL if no lookup could be started. The lookup is gone by the time that `done` is called. */
struct name_lookup *lookup_start(struct event_base *base, const char *name, resolved_fn *done,
                                 void *caller);
void lookup_cancel(struct name_lookup *lookup);

/* True once `done` only awaits its turn in the loop. */
bool lookup_has_answer(const struct name_lookup *lookup);
