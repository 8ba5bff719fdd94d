/* The small steps from which a sandbox and its surroundings are built. Most run in a child that has
 * nothing to undo, since what it made goes with its namespaces. So a step that gives no result says
 * why it failed on standard error, which becomes the sandbox's detail, and exits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Where a sandbox under bubblewrap has this program. */
#define INIT_PATH "/.tenure-init"

/* fork, into a cgroup's directory unless that is NULL, with further CLONE_ flags. Being born in a
 * cgroup spares the wait for the kernel that moving into one costs. */
pid_t fork_into(const char *cgroup, uint64_t flags);

/* Like mkdir -p, for this user alone. */
void make_directories(const char *path);

/* Exits with "cannot WHAT" and errno's text. */
_Noreturn void give_up(const char *what);

static inline void must(bool worked, const char *what)
{
    if (!worked)
        give_up(what);
}

/* Writes a file that exists, as under /proc, in one call. */
bool write_setting(const char *path, const char *text);

/* Makes one user and one group of this namespace known in the user namespace of that child. */
void map_ids(pid_t child, uid_t inner_uid, gid_t inner_gid, uid_t uid, gid_t gid);

/* Takes that user and group, and no other groups. */
void become_user(uid_t uid, gid_t gid);

/* Runs a program to its end, and exits unless it succeeds. Only then is its output shown. It has no
 * variables, and keeps the capabilities that the caller has in its user namespace. Its input and
 * its network namespace are descriptors, or -1 for the caller's. */
void program_run(const char *const *argv, int input, int network);
