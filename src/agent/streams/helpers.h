/* tenure-helper, as sandboxes are given it to run. A sandbox can reach the file of a running
 * program through /proc, and may be of the user that owns it. Seals keep its bytes safe but not its
 * mode, so no two copies get the same file. Each has one in memory, from its first stream until it
 * ends.
 *
 * One for each stream would cost every exec the time to fill it. And since a sandbox can keep any
 * file that it was given, it could then take as much of the agent's memory as it liked. */
#pragma once

#include "agent/copies/copy.h"

struct helpers;
struct helper_file;

/* NULL, which is logged, if the program cannot be read. */
struct helpers *helpers_load(const struct driver *driver);
void helpers_free(struct helpers *helpers);

/* The copy's own, which the caller gives up with helper_file_unref. It takes no time. */
struct helper_file *helpers_find(struct helpers *helpers, const struct copy *copy);
void helper_file_unref(struct helper_file *file);

/* Lets go of the files of copies that have ended. */
void helpers_review(struct helpers *helpers, struct copies *copies);

/* A descriptor to execute, good for as long as the reference; or -1. Safe from any thread. */
int helper_file_prepare(struct helper_file *file);
