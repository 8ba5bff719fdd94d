/* Turns the words of a command line into an invocation. It finds the subcommand in the table,
 * checks each flag against its row, and fills in those not given from variables and then from
 * the --config file. So misuse is named, with a suggestion, before anything is sent. */
#pragma once

#include "cli/invocation.h"

/* Reads the arguments, or quits with EXIT_MISUSE. The subcommand is NULL if none was named. */
void invocation_parse(struct invocation *invocation, char **arguments);
