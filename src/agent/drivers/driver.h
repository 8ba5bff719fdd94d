/* A driver is how this host isolates sandboxes: with bubblewrap, or as plain processes. Hosts
 * differ in what their kernel allows, so the agent tries its driver out once, at start. It
 * refuses to run if that fails, and otherwise notes here what every later sandbox needs: where
 * the programs are, which paths to hide, and whether copies can be frozen and limited. */
#pragma once

#include "agent/drivers/cgroup.h"
#include "agent/drivers/disk_limit.h"
#include "agent/drivers/template.h"
#include "agent/drivers/tools.h"
#include "agent/options.h"
#include "agent/state.h"

#include <glib.h>

struct driver {
    const struct agent_options *options;
    char *shim;        /* the program */
    char *bwrap;       /* NULL for the process driver */
    GPtrArray *hidden; /* paths that no sandbox may see */
    bool can_freeze;   /* sandboxes get a PID namespace */
    struct cgroups cgroups;
    struct tools tools;
    int64_t disk_mb; /* on offer */
    enum disk_means disk_means;
    char *seccomp, *pasta_seccomp; /* as a spec has them, or NULL if they could not be made */
};

/* Tries the driver out. Forks, so call it before there are threads. Either way, the caller closes
 * it. */
bool driver_open(struct driver *driver, const struct agent_options *options,
                 const struct state_dir *state, GError **error);
void driver_close(struct driver *driver);

/* Why this host cannot give that template all that it asks for, or NULL. It only looks, so it is
 * cheap. What shows only when a sandbox is built is left to a trial. */
char *driver_find_lack(const struct driver *driver, const struct sandbox_template *template);

/* Adds the name of each limit that is enforced to a heartbeat's features. */
void driver_add_features(const struct driver *driver, json_t *features);
