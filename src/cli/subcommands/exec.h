/* exec.c runs a program in a sandbox as if it were local. This header is the part that `tenure run`
 * and `tenure attach` share with `tenure exec`. */
#pragma once

#include "cli/invocation.h"
#include "cli/streams/terminal.h"

struct exec_order {
    const char *sandbox;
    char **arguments;
    json_t *env;         /* may be NULL */
    int timeout_seconds; /* 0 for none */
    struct detach_keys detach_keys;
};

/* Quits if the arguments or the flags cannot be used, so call it before anything is started. */
void exec_check(const struct invocation *invocation, char **arguments);

/* --timeout, for a program that must have one. Quits if it is out of range. */
int exec_bounded_timeout(const struct invocation *invocation);

/* Runs it as the flags --interactive, --tty, --workdir, --detach and --json say, and gives the
 * status to exit with. Needs signals_catch. */
int exec_program(struct invocation *invocation, const struct exec_order *order);

/* The status to exit with after an exec's result, or after an error or NULL in its place. It says
 * what went wrong, and why the sandbox ended if that is the cause. */
int exec_exit_status(struct tenure_client *client, const char *sandbox, const json_t *outcome);
