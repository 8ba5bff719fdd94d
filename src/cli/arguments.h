#pragma once

#include "cli/invocation.h"

/* Reads the arguments, or quits with EXIT_MISUSE. The subcommand is NULL if none was named. */
void invocation_parse(struct invocation *invocation, char **arguments);
