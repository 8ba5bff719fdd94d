/* Starts an exec's process, on pipes or on a terminal, in a session of its own. */
#pragma once

#include "helper/typist.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

struct exec_process {
    pid_t pid;
    bool has_terminal;
    int input;      /* these three do not block, and are -1 once closed */
    int outputs[2]; /* a terminal has only the first */
    /* Its own end of the terminal, or -1; hold it until it exits. Otherwise a program that closes
     * its streams first, as coreutils do, would end the output and be hung up on. */
    int far_end;
    struct typist typist; /* of a terminal's whole input */
    bool cannot_run;      /* it is about to exit for that reason; known only of a detached one */
};

/* whole_input is a file to be its standard input, or for its typist to type, or -1. Gives NULL, or
 * the message of an error. A program that cannot be run is no error: it exits with 126 or 127, as
 * under a shell. */
json_t *process_start(struct exec_process *process, const json_t *request, int whole_input);

/* From a message's `rows` and `cols`. */
void process_resize(const struct exec_process *process, const json_t *size);

/* To its process group. The name has no "SIG" in front, and one that is no signal's is ignored. */
void process_signal(const struct exec_process *process, const char *name);

void process_end_input(struct exec_process *process);
