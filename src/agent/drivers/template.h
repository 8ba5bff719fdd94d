/* A template says how this host runs one kind of sandbox. Each is a NAME.conf file in one
 * directory, except `base`, which needs none. Most only set a default main process and
 * variables. One that has hooks (shell lines to start, exec in, freeze, thaw and stop a sandbox)
 * brings its own runtime, such as a hypervisor. The keys are rows of a table in template.c. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct sandbox_template {
    bool network;
    char *main_line; /* the main process, as a shell line, if the request names none */
    GPtrArray *env;  /* "K=V" */

    /* The hooks. With start, the template brings its own runtime and no driver is used. */
    char *start, *exec, *freeze, *thaw, *stop;
    bool ready_at_spawn;
    int64_t overhead_mb; /* what that runtime may take on top of the sandbox's memory */
};

/* Names to templates, or NULL if any file is at fault. The directory may be NULL. */
GHashTable *templates_read(const char *directory, GError **error);
