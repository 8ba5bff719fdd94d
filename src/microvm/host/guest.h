/* What the host asks of the program inside a guest: to take a new time and random seed, and to
 * run a shell line. Each request is a new channel (see wire/frame.h) to the guest whose
 * directory is the current one. Failures exit. */
#pragma once

#include <stdbool.h>

/* Sends the time, a fresh random seed, and the resolver if there is a network. Pass the result to
 * guest_await_reset. */
int guest_send_reset(void);
void guest_await_reset(int channel);

/* Runs a shell line with the sandbox's variables and our standard streams, and returns its exit
 * code. If this process dies first, the guest kills the shell. One call a process.
 * With is_main, SIGTERM is passed on to the shell's group. */
int guest_run(const char *line, bool is_main);
