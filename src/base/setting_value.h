/* One setting: its row in a program's table, and the way from the text that was typed to the field
 * that it fills. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
    const char *needs;          /* a switch without which this one's flag is refused */
};

/* Sets the field in values, or adds to it if it is a list. Gives NULL, or else what is wrong,
 * worded to follow the setting's name, for the caller to g_free. Text and lists, which may hold
 * secrets, are never wrong. */
char *setting_assign(const struct setting *setting, const char *text, void *values);

/* Frees the field and leaves it NULL, if it is text or a list. */
void setting_clear(const struct setting *setting, void *values);
