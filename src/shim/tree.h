/* Stops, continues or kills every descendant of this process, by walking /proc and sending
 * signals. This is how a copy is frozen where there is no cgroup, and how the last of it is
 * cleared away. The caller is a subreaper, so a process that daemonises stays a descendant.
 * Nothing here needs the sandbox's help. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum tree_stop { TREE_WAS_STOPPED, TREE_STOPPED, TREE_STILL_RUNS };

/* False where /proc does not list children; the rest then reach nothing. */
bool tree_is_visible(void);

/* Returns once all are seen to be stopped, or after two seconds. */
enum tree_stop tree_stop(void);

void tree_continue(void);

/* Sends SIGKILL to the descendants that one walk finds below that process, which is spared. */
void tree_kill_below(pid_t ancestor);

/* Kills and reaps until none is left, or for ten seconds. */
void tree_kill(void);
