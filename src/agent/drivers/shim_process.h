/* Shims as the kernel shows them in /proc. The agent normally reaches a shim through its socket,
 * but files can be deleted and a shim can hang, and its sandbox runs on regardless. This finds such
 * a shim with no help from it or from any file, so that its copy is still counted and can still be
 * ended. It works for the shims of every release. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A pid may pass to another process, but not with the same time of birth. */
struct shim_process {
    pid_t pid;       /* 0 for none */
    int64_t born_ms; /* on CLOCK_BOOTTIME; a little before its copy started */
};

typedef void shim_found_fn(const char *name, struct shim_process process, void *context);

/* Calls found for each shim whose copy's directory is, or was, in that one. Reads all of /proc. */
void shim_processes_find(const char *directory, shim_found_fn *found, void *context);

/* False if it has gone. A signal of 0 only looks. */
bool shim_process_signal(struct shim_process process, int signal);

/* What follows the prefix in the last entry of the shim's spec that has it, or NULL. */
char *shim_process_read_spec(struct shim_process process, const char *prefix);
