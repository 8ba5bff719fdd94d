/* What a fence agent is told. The controller's administrator chooses the program and its options,
 * credentials included, in a file that never leaves this machine. An operator gives each host a
 * target, which can only say which machine is meant.
 *
 * The file has lines of NAME=VALUE, for all hosts or, after a line [HOST], for that one. A name in
 * capitals is a variable of the agent's environment, and any other is one of its options. */
#pragma once

#include <jansson.h>

struct fence_options;

/* `path` may be NULL. Gives NULL and an *error for g_free, which never quotes a value. */
struct fence_options *fence_options_load(const char *command, const char *path, char **error);
void fence_options_free(struct fence_options *options);

/* NULL if the fields `ip`, `ipport` and `plug` make a target; or what is wrong, for g_free. */
char *fence_target_check(const json_t *target);

/* The agent's standard input, for g_free. */
char *fence_options_input(const struct fence_options *options, const char *host,
                          const json_t *target, const char *action);

/* Its whole environment, for g_strfreev. It inherits nothing of ours. */
char **fence_options_environment(const struct fence_options *options, const char *host);
