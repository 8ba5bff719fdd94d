/* An exec's output as a client gets it, whether it came by a stream or through the database. */
#pragma once

#include "controller/api/request.h"

enum { STREAM_STDOUT, STREAM_STDERR, STREAM_COUNT };
extern const char *const stream_names[STREAM_COUNT];

enum {
    EXEC_OUTPUT_MAX_BYTES = 1 << 20, /* of each stream, when it is gathered for one reply */
    GATHERED_MAX_BYTES = 256 << 20,  /* by all commands together */
};

#define TOO_MUCH_GATHERED                                                                        \
    "the controller holds too much output to gather this command's, which may have run; stream " \
    "it, or try later"

/* Both take the output from the arrays, in the encoding that the request asks for. While more was
 * or will be written, text leaves an unfinished character behind. The first gives {stdout, stderr},
 * and the second sends an event for each that has any. */
json_t *exec_take_output(const struct request *request, GByteArray **output, bool more_was_written);
void exec_send_chunks(struct request *request, GByteArray **output, bool is_last);

json_t *exec_exit_document(const json_t *result);

/* Adds an event to a streamed reply. Takes the reference to it. */
void send_event(struct request *request, const char *name, json_t *event);
