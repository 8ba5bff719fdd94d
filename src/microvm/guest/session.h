/* One command in the guest, from its request to its exit code. */
#pragma once

/* Needs a process of its own. If the channel closes first, the command's process group is killed.
 */
void session_run(int channel);
