/* Copies the main process's stdout and stderr from their pipes to the logs: one for each, and one
 * for both. In that one, the stream that was written to first comes first, with all that it holds.
 * So a program's last error follows its output, and cuts no write in two. Only a program that goes
 * to and fro faster than init reads finds its writes grouped by stream. */
#pragma once

#include "shim/ring.h"

#include <stdbool.h>

enum output_stream { OUTPUT_STDOUT, OUTPUT_STDERR, OUTPUT_STREAMS };

struct output {
    int ready; /* readable when there is something to copy */
    int pipes[OUTPUT_STREAMS];
    struct ring both, halves[OUTPUT_STREAMS];
};

bool output_open(struct output *output, int both_log, int stdout_log, int stderr_log);

/* Takes the reading end of a pipe, which must not block, in place of an earlier run's. */
bool output_follow(struct output *output, enum output_stream stream, int reader);

/* Copies what has been written so far, and no more: a writer may go on for ever. */
void output_copy(struct output *output);
