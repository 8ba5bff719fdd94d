/* Finds the controller's database, for the subcommands that go to it directly: `psql`, which is
 * in database.c, `token` and `after-restore`. With no flag to name it, the places where an embedded
 * server keeps its data are tried in turn. */
#pragma once

#include "cli/invocation.h"

/* The connection string that database_flags name, or else that of the embedded server which runs
 * on this machine. Quits if there is none. The caller frees it. */
char *database_conninfo(const struct invocation *invocation);
