/* Freezing, thawing and ending a copy. Hosts and templates differ in what they offer for this,
 * so the best means at hand is used: the template's hooks, else the cgroup's freezer, else
 * signals. The caller is told which, so as to thaw in the same way. Each call blocks, for a
 * bounded time. */
#pragma once

#include <stdbool.h>

enum freezer { FREEZER_NONE, FREEZER_TEMPLATE, FREEZER_CGROUP, FREEZER_SIGNALS };

/* With urgent, a template's hooks get SHIM_FREEZE_MS. FREEZER_NONE means that it failed, and may
 * have left part of the copy frozen. */
enum freezer freezer_freeze(bool urgent);

bool freezer_thaw(enum freezer freezer, bool urgent);

/* Thaws whatever a failed freeze left frozen, which may be nothing. */
void freezer_undo(bool urgent);

/* Runs the template's stop hook, if any, and kills whatever is left. False if the hook failed: the
 * workload may then still run, out of a signal's reach. */
bool freezer_end(bool with_hook);

/* How long to wait before trying again, after that many failures. */
int freezer_retry_ms(int failures);
