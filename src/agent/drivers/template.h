/* Templates: NAME.conf files in a directory, and `base`, which needs none. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct sandbox_template {
    bool network;
    char *main_line;
    GPtrArray *env; /* "K=V" */

    /* With start, the template brings its own runtime and no driver is used. */
    char *start, *exec, *freeze, *thaw, *stop;
    bool ready_at_spawn;
    int64_t overhead_mb; /* what that runtime may take on top of the sandbox's memory */
};

/* Names to templates, or NULL if any file is at fault. The directory may be NULL. */
GHashTable *templates_read(const char *directory, GError **error);
