/* How a copy's end is told to the controller. A shim reports only a numbered cause and an exit
 * code. The controller wants a status, deleted or failed, and for a fault a detail that a person
 * can act on. This makes the one from the other. */
#pragma once

#include "shim/protocol.h"

/* Whether it counts as deleted rather than failed. */
bool ending_is_clean(const struct shim_report *ending);

/* The cause, and for a fault the last words of whatever is to blame. NULL for a plain exit. */
char *ending_describe(const struct shim_report *ending, const char *directory);
char *ending_describe_failing_stop(const char *directory);

/* The end_reason. NULL for a stop, since the controller knows who asked for it. */
const char *ending_reason(const struct shim_report *ending, bool out_of_memory);

/* A sandbox whose start failed by the host's fault is run on another. So the host takes the blame
 * only if nothing ran, and if no request could have brought the failure about. */
enum blame {
    BLAME_NOT_HOST,
    BLAME_HOST,
    BLAME_TEMPLATE_OR_REQUEST, /* a start hook failed, and only a trial can tell why */
};

/* too_small means that the copy reached its own memory limit. */
enum blame ending_blame(const struct shim_report *ending, bool by_hook, bool too_small);
