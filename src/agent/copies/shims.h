/* The agent's side of a copy's directory: starting its shim, connecting to it, and reading the
 * files that it writes. A shim outlives the agent that started it, and they share nothing else.
 *
 * A shim is known by its socket. For one that does not answer there, see shim_process.h. */
#pragma once

#include "shim/protocol.h"

#include <glib.h>

/* Gives the connection on which the shim awaits ORDER_START, or -1. The socket listens from before
 * the shim exists, so there is no moment at which a copy that is going to run looks dead. */
int shims_spawn(const char *program, const char *directory, const GString *spec, GError **error);

/* A non-blocking connection, or -1. *gone then says whether it is certain that none listens. */
int shims_connect(const char *directory, bool *gone);

/* False if no shim was ever told to start. */
bool shims_read_record(const char *directory, struct shim_report *report);

/* The end of the main process's output. *cut, if given, says whether there was more. */
GString *shims_read_log(const char *directory, size_t max_bytes, bool *cut);

/* The end of what the shim and its helpers complained of. */
GString *shims_read_errors(const char *directory, size_t max_bytes);

/* A file in memory with those contents, to be read from its start; or -1. */
int memory_file(const void *bytes, size_t size);
