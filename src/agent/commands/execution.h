/* What each kind of command does on this host, and what its result is. */
#pragma once

#include "agent/commands/shim_call.h"
#include "agent/copies/copy.h"

#include <jansson.h>

struct execution_kind;

struct execution {
    const struct execution_kind *kind; /* NULL for one that this agent does not know */
    struct shim_call *call;
    int64_t started_ms;
    size_t input_size;
    const char *code, *error; /* of a failure that the job does not show */
};

/* A kind that brings a whole file in its claim. */
bool execution_is_upload(const char *kind);

void execution_init(struct execution *execution, const char *kind);
void execution_clear(struct execution *execution);

/* The copy is NULL if this host has none. changed is made active as the job goes on. */
void execution_start(struct execution *execution, const struct copy *copy, const json_t *params,
                     struct event *changed);

/* Ends the job, and makes this the result. Both strings are constants. */
void execution_fail(struct execution *execution, const char *code, const char *error);

/* Whether the result can be sent: the job is over, and the controller has the status it caused. */
bool execution_is_done(const struct execution *execution, const struct copy *copy);

/* The fields of the result, but for the output. */
json_t *execution_result(const struct execution *execution);
