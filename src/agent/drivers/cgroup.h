/* CPU and memory limits, through a cgroup v2 directory that is delegated to the agent. Each copy
 * gets a directory there, named after it. Shims live in shims/, outside both the agent's cgroup
 * and the copy's, so that they neither die with the agent nor freeze with the copy. Without such
 * a directory sandboxes still run, with no limits. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct cgroups {
    const char *root; /* NULL where there is none to use */
    char *shims;
    bool limits_cpu, limits_memory, limits_pids;
};

/* Finds out what root, which may be NULL, is good for, and logs it. Forks, so call it before there
 * are threads. */
void cgroups_open(struct cgroups *cgroups, const char *root);
void cgroups_close(struct cgroups *cgroups);

/* Gives the new directory. Needs a root. */
char *cgroup_create(const struct cgroups *cgroups, const char *name, double cpu, int64_t memory_mb,
                    GError **error);

/* The first means that a process was killed for it. The second may have only failed a call. */
bool cgroup_ran_out_of_memory(const struct cgroups *cgroups, const char *name);
bool cgroup_reached_its_limit(const struct cgroups *cgroups, const char *name);

/* Kills what is in it, and removes it if it is empty by then. */
void cgroup_remove(const struct cgroups *cgroups, const char *name);
