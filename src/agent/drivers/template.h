/* A template says how this host runs one kind of sandbox. Each is a NAME.conf file in one
 * directory, except `base`, which needs none. Most only set a default main process and
 * variables. One that has hooks (shell lines to start, exec in, freeze, thaw and stop a sandbox)
 * brings its own runtime, such as a hypervisor. The keys are rows of a table in template.c. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum template_network { NETWORK_NONE, NETWORK_HOST, NETWORK_PRIVATE };
enum template_seccomp { SECCOMP_DEFAULT, SECCOMP_OFF, SECCOMP_ON };

struct sandbox_template {
    enum template_network network;
    json_t *command; /* the main process if the request names none, in a request's form; or NULL */
    GPtrArray *env;  /* "K=V" */
    char *rootfs;    /* absolute, or NULL for the host's system */
    char *workdir;   /* inside, or NULL */
    enum template_seccomp seccomp;

    /* The hooks. With start, the template brings its own runtime and no driver is used. */
    char *start, *exec, *freeze, *thaw, *stop;
    char *helper; /* the shell line that runs tenure-helper inside, or NULL */
    bool ready_at_spawn;
    int64_t overhead_mb; /* what that runtime may take on top of the sandbox's memory */
    int64_t trial_mb;    /* the size of a sandbox that tries the start hook out; 0 for never */
};

/* Names to templates, or NULL if the directory, which may be NULL, cannot be listed. A faulty file
 * leaves only its own template out, even `base`, and is entered in faults by name. */
GHashTable *templates_read(const char *directory, json_t *faults, GError **error);

/* Whether the driver has to build it a root or a network, which can fail where a plain sandbox
 * starts. */
bool template_needs_surroundings(const struct sandbox_template *template);

bool template_filters_system_calls(const struct sandbox_template *template);

/* Enters a fault in the form and within the limits that a heartbeat takes. */
void templates_note_fault(json_t *faults, const char *name, const char *text);
