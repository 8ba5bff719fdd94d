/* Starts a sandbox's init in the cgroup and the isolation that the spec names: under bubblewrap,
 * in a PID namespace made here, or with none. First it builds the surroundings that the spec asks
 * for: a private network, a disk and a root. The agent calls the same code at its start, to find
 * out what works on this host. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Like fork_into, but the child is PID 1, has a /proc to match, and may mount. */
pid_t fork_namespace(const char *cgroup);

/* Whether the isolation "namespace" works for this user on this host. */
bool launch_can_take_namespace(void);

/* Gives a socket to the new init, or -1 after saying why on standard error. */
int launch_init(void);
