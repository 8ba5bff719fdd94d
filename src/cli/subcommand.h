/* What a subcommand and a flag are. Each is described once, as a row of plain data, and parsing,
 * help, completion and the man pages all follow from the rows, so they cannot disagree. The
 * table of subcommands is in subcommands/table.c, and each one's flags stand beside its code. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/settings.h"

/* Each says what the flag's value becomes in JSON. */
enum flag_type {
    FLAG_SWITCH,   /* true */
    FLAG_TEXT,     /* a string */
    FLAG_NUMBER,   /* a number, zero or more */
    FLAG_INTEGER,  /* a whole number, of either sign */
    FLAG_DURATION, /* seconds; typed with a unit */
    FLAG_PAIRS,    /* an object of strings, from a repeatable K=V */
    FLAG_LABELS,   /* the same, also from K=V,K=V */
    FLAG_AMOUNTS,  /* the same, of numbers */
    FLAG_NAMES,    /* an array of strings, from a repeatable A or A,B */
    FLAG_PORTS,    /* the same, of TCP ports */
};

/* Tables of these end with a NULL name. */
struct flag {
    const char *name; /* without its dashes */
    enum flag_type type;
    const char *value; /* what help calls the argument */
    const char *help;
    const char *field;    /* its name in a request, if it goes into one as it is */
    const char *variable; /* stands in when the flag is not given */
    const char *alias;    /* "-l" */
};

struct invocation;

enum { ANY_NUMBER = INT32_MAX, FLAG_TABLES = 3 };

struct subcommand {
    const char *name;
    const char *group; /* its heading in help; NULL hides it */
    const char *usage; /* its operands. Flags are not looked for from an operand ARGV on. */
    int least, most;   /* operands */
    int (*run)(struct invocation *invocation); /* gives the exit status */
    const char *summary;
    const struct flag *flags[FLAG_TABLES];
    const char *choices; /* for the first operand, if only these will do: "hold|release|auto" */
    const char *note;    /* lines that follow the summary in its help and its man page */
};

extern const struct flag common_flags[];
extern const struct flag consent_flags[]; /* --yes, for those that ask first */

/* The subcommand's own flags and then the common ones; for NULL, only those. The caller frees it.
 */
GPtrArray *subcommand_flags(const struct subcommand *subcommand);
