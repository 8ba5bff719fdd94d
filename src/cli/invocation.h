/* An invocation is one run of `tenure` once its arguments are parsed: the subcommand, its
 * operands, and its flags. It is all that a subcommand's function is given. The flags are kept
 * as a JSON object, already checked and converted, because most go straight into a request. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "cli/subcommand.h"

struct invocation {
    const struct subcommand *subcommand;
    json_t *flags; /* by name; only those given */
    GPtrArray *operands;
    bool json;
    struct tenure_client *client; /* see remote.h */
};

void invocation_clear(struct invocation *invocation);

/* NULL past the last, so that operands_from is NULL-terminated. */
const char *operand(const struct invocation *invocation, guint index);
char **operands_from(const struct invocation *invocation, guint index);

/* Arguments that are UTF-8, as a new array. */
json_t *word_list(char **arguments);

bool flag_given(const struct invocation *invocation, const char *name);
const char *flag_text(const struct invocation *invocation, const char *name); /* or NULL */
double flag_number(const struct invocation *invocation, const char *name, double fallback);

/* A new object of the flags given that have a field. */
json_t *flag_fields(const struct invocation *invocation);
