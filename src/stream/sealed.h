/* tenure-helper as a file in memory, which a sandbox can run and cannot write. */
#pragma once

#include <glib.h>

/* A descriptor, or -1. */
int sealed_program_new(GBytes *program);

/* Gives the same descriptor, ready to be run. Seals do not protect a file's mode, which the sandbox
 * may have changed, so call it before each use, and never share a file between sandboxes. */
int sealed_program_prepare(int fd);
