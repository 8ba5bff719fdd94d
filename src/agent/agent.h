/* The agent's event loop, which joins all its parts. Many things can call for action: a new work
 * list, a renewal, a reply, a report from a shim. None of them acts by itself. Each records what
 * it has learnt and wakes one event, the review, which looks at every copy and every command and
 * takes the next step. So there is one path to each action, in whatever order the news arrives. */
#pragma once

#include "agent/drivers/driver.h"
#include "agent/options.h"
#include "agent/state.h"

#include <tenure/tenure.h>

struct agent_setup {
    const struct agent_options *options;
    struct state_dir *state;
    const struct driver *driver;
    GHashTable *templates;
    json_t *template_faults;
    struct tenure_endpoint endpoint; /* known to be usable */
};

/* Serves until SIGTERM or SIGINT, then releases the lease and leaves the sandboxes running. Gives
 * the exit status. */
int agent_run(const struct agent_setup *setup);
