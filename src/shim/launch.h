/* Starts a sandbox's init in the cgroup and the isolation that the spec names: under bubblewrap,
 * in a PID namespace made here, or with none. The agent calls the same code at its start, to
 * find out which of them work on this host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* fork, into a cgroup's directory unless that is NULL, with further CLONE_ flags. Being born in a
 * cgroup spares the wait for the kernel that moving into one costs. */
pid_t fork_into(const char *cgroup, uint64_t flags);

/* Like mkdir -p, for this user alone. */
void make_directories(const char *path);

/* Whether the isolation "namespace" works for this user on this host. */
bool launch_can_take_namespace(void);

/* Gives a socket to the new init, or -1 after saying why on standard error. */
int launch_init(void);
