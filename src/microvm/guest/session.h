/* Runs one shell line in the guest, for an exec or the main process. A session reads the line
 * and its variables from its channel, starts the shell, relays its three streams, and sends the
 * exit code. */
#pragma once

/* Needs a process of its own. If the channel closes first, the shell's process group is killed.
 */
void session_run(int channel);
