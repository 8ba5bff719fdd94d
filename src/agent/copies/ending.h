/* How a copy's end is told to the controller. A shim reports only a numbered cause and an exit
 * code. The controller wants a status, deleted or failed, and for a fault a detail that a person
 * can act on. This makes the one from the other. */
#pragma once

#include "shim/protocol.h"

/* Whether it counts as deleted rather than failed. */
bool ending_is_clean(const struct shim_report *ending);

/* The cause, and for a fault the last words of whatever is to blame. NULL for a plain exit. */
char *ending_describe(const struct shim_report *ending, const char *directory);
