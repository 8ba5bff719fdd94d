/* From a sandbox of the work list and its template to what a shim is told: see shim/spec.h. */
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

/* Makes the working directory and the cgroup, and gives the spec. */
GString *spec_prepare(const struct spec_inputs *inputs, GError **error);
