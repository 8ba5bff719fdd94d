/* The agent's event loop. Whatever happens (a list, a renewal, a reply, news from a shim) leads to
 * one review of every copy, so no path has its own idea of what to do next. */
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
    struct tenure_endpoint endpoint; /* known to be usable */
};

/* Serves until SIGTERM or SIGINT, then releases the lease and leaves the sandboxes running. */
void agent_run(const struct agent_setup *setup);
