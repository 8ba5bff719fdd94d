/* Help, written from the table of subcommands. */
#pragma once

#include <stdio.h>

#include "cli/invocation.h"

/* One subcommand's help, or with NULL the list of subcommands. */
void help_print(FILE *stream, const struct subcommand *subcommand);

/* "-l, --selector K=V", and what it does. The caller frees them. */
char *flag_synopsis(const struct flag *flag);
char *flag_description(const struct flag *flag);
