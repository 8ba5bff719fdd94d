/* The last steps between fork and exec, for the main process, an exec and a template's hook
 * alike. They share this code so that none can start with another user, directory or set of
 * privileges than the spec allows. */
#pragma once

#include <stdbool.h>

/* The status that a shell would give: 128 + N for signal N. */
int exit_code_of(int wait_status);

/* Takes on a filter of system calls, as a spec has it; NULL is none. */
bool spawn_filter(const char *digits);

/* Takes a session of its own and the spec's user and directory, and gives up every privilege unless
 * the template brings its own runtime. Takes on the spec's filter of system calls. Says why on
 * standard error if it cannot. */
bool spawn_enter(void);

/* Then executes argv with the spec's variables. Returns only if that fails, having said why on
 * standard error, with the exit code to use. */
int spawn_execute(char *const *argv);

/* Both, for a shell line, with an argument for $1 or NULL. */
int become_shell(const char *line, const char *argument);
