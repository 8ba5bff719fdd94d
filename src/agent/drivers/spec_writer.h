/* Turns a sandbox from the work list into the spec that its shim runs (see shim/spec.h). The
 * shim knows nothing of JSON, templates or drivers, so all three are resolved here into
 * variables, an argv and a kind of isolation. This is where a field of a create reaches the
 * workload. */
#pragma once

#include "agent/drivers/driver.h"
#include "agent/drivers/template.h"

#include <glib.h>
#include <jansson.h>

struct spec_inputs {
    const struct driver *driver;
    const struct sandbox_template *template;
    const json_t *sandbox;
    const char *name;    /* of the copy */
    const char *workdir; /* on the host */
};

/* Makes the working directory and the cgroup, and gives the spec. The error is a REQUEST_ERROR if
 * the sandbox asks for what no host could give it. */
GString *spec_prepare(const struct spec_inputs *inputs, GError **error);
