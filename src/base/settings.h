/* A program's settings are one table, from which flags, TENURE_* variables, config-file keys and
 * --help all follow. A flag beats a variable, which beats the file, which beats the default.
 * A variable gives a list with commas between its items. An empty variable or key is not set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EXIT_MISUSE = 2 };

/* Each names the C type of the field that it fills. */
enum setting_type {
    SETTING_TEXT,     /* char *; NULL when unset */
    SETTING_LIST,     /* char **, NULL-terminated; may be given several times; NULL when unset */
    SETTING_SWITCH,   /* bool */
    SETTING_INTEGER,  /* int64_t, from min to max */
    SETTING_NUMBER,   /* double, from min to max */
    SETTING_DURATION, /* int64_t milliseconds, from min to max; needs a unit */
    SETTING_CHOICE,   /* int: the index in choices */
};

struct setting {
    const char *name; /* "lease-ttl" gives --lease-ttl, TENURE_LEASE_TTL and the key lease-ttl */
    enum setting_type type;
    size_t offset;        /* of the field in the program's own struct */
    const char *value;    /* what --help calls the argument: "DURATION" */
    const char *fallback; /* the default, as typed; with NULL the field keeps what it held */
    const char *help;
    double min, max;            /* a max of 0 is no limit */
    const char *const *choices; /* NULL-terminated */
};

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
