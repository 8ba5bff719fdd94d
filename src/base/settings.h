/* A program's settings are one table, from which flags, TENURE_* variables, config-file keys and
 * --help all follow. A flag beats a variable, which beats the file, which beats the default.
 * A variable gives a list with commas between its items. An empty variable or key is not set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/setting_value.h"

enum { EXIT_MISUSE = 2 };

struct program {
    const char *name;
    const char *summary;
    const struct setting *settings; /* ends with a NULL name */
};

/* Fills values, whose text and lists must start as NULL. Adds --config, --help and --version to
 * every table. Exits with 0 after printing help or the version, and with EXIT_MISUSE after naming a
 * bad setting and where it came from. */
void settings_load(const struct program *program, int argc, char **argv, void *values);

/* What settings_load does, but for the exit: false, and *error for the caller to g_free. --help and
 * --version are not its business. */
bool settings_read(const struct program *program, int argc, char **argv, void *values,
                   char **error);

/* The text of --help, for the caller to g_free. */
char *settings_help(const struct program *program);

/* Frees the text and lists that settings_load put in values. */
void settings_free(const struct program *program, void *values);
