/* The controller's database, for the few subcommands that go to it directly. */
#pragma once

#include "cli/invocation.h"

/* The connection string that database_flags name, or else that of the embedded server which runs
 * on this machine. Quits if there is none. The caller frees it. */
char *database_conninfo(const struct invocation *invocation);
