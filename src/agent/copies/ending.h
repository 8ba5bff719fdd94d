/* How a copy's end is told to the controller. */
#pragma once

#include "shim/protocol.h"

/* Whether it counts as deleted rather than failed. */
bool ending_is_clean(const struct shim_report *ending);

/* The cause, and for a fault the last words of whatever is to blame. NULL for a plain exit. */
char *ending_describe(const struct shim_report *ending, const char *directory);
