/* The shim proper, which watches over one copy. If its host is cut off, a `replace` copy must
 * stop running before it is started elsewhere, even if the agent has died. So the shim stands
 * outside the sandbox with a deadline, which the agent moves at each renewal, and freezes the
 * copy when that passes. Nothing else ever starts, restarts, resumes or thaws the copy, and the
 * shim does so only before the deadline.
 *
 * It is one poll loop over the agent's orders, init's reports and a timer. After every turn,
 * `enforce` brings the copy into line with the clock. */
#pragma once

/* Builds the empty sandbox for the copy in the current directory. Given ORDER_START, runs the copy
 * until it has ended and that is on record. Otherwise leaves no record. */
void supervisor_run(void);
