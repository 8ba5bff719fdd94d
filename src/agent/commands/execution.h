/* Carries out one command that has been claimed. Each kind is a row of a table in execution.c,
 * with a function that starts it and one that words its result. Most kinds become a call to the
 * copy's shim. One that comes with a ticket becomes a stream instead, and is done once that has
 * connected. Nothing here talks to the controller: runner.h does that. */
#pragma once

#include "agent/copies/copy.h"
#include "agent/copies/shim_call.h"
#include "agent/streams/host_stream.h"

#include <jansson.h>

struct execution_kind;

struct execution {
    const struct execution_kind *kind; /* NULL for one that this agent does not know */
    struct shim_call *call;
    struct host_stream *stream; /* NULL for none */
    int64_t started_ms;
    size_t input_size;
    const char *code, *error; /* of a failure that the call does not show */
};

/* Whether the reply to this kind's claim brings a whole file, so that few may be under way. */
bool execution_is_upload(const char *kind);

void execution_init(struct execution *execution, const char *kind);
void execution_clear(struct execution *execution);

/* params is the reply to the claim. The copy is NULL if this host has none. changed is made active
 * whenever there is output, and at the end. */
void execution_start(struct execution *execution, const struct copy *copy, const json_t *params,
                     struct event *changed);

/* The same for a claim that has a ticket. The table's own `changed` tells of its progress. */
void execution_start_stream(struct execution *execution, const struct copy *copy,
                            const json_t *params, struct host_streams *streams, const char *id);

/* Ends the call, and makes this the result. Both strings are constants. */
void execution_fail(struct execution *execution, const char *code, const char *error);

/* Fails a confirm whose copy can no longer take its new lifetime. Until then, or until the copy has
 * taken it, a confirm is not done. */
void execution_review(struct execution *execution, const struct copy *copy);

/* Whether the result can be sent: the call is over and, for a pause or a resume, the controller has
 * the new status. A client that then reads the sandbox sees what it asked for. */
bool execution_is_done(const struct execution *execution, const struct copy *copy);

/* The fields of the result, but for the output. NULL for a stream that has connected. */
json_t *execution_result(const struct execution *execution);
