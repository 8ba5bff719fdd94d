/* Help, written from the table of commands. */
#pragma once

#include <stdio.h>

#include "cli/invocation.h"

/* One command's help, or with NULL the list of commands. */
void help_print(FILE *stream, const struct command *command);

/* "-l, --selector K=V", and what it does. The caller frees them. */
char *flag_synopsis(const struct flag *flag);
char *flag_description(const struct flag *flag);
