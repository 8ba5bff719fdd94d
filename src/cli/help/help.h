/* What `tenure help` and --help print. It is written from the rows of subcommands and flags, so
 * a new one needs no change here. The man pages describe flags with the same two functions. */
#pragma once

#include <stdio.h>

#include "cli/invocation.h"

/* One subcommand's help, or with NULL the list of subcommands. */
void help_print(FILE *stream, const struct subcommand *subcommand);

/* "-l, --selector K=V", and what it does. The caller frees them. */
char *flag_synopsis(const struct flag *flag);
char *flag_description(const struct flag *flag);
