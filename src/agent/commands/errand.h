/* What each kind of command does on this host, and what its result is. */
#pragma once

#include "agent/commands/job.h"
#include "agent/copies/copy.h"

#include <jansson.h>

struct errand_kind;

struct errand {
    const struct errand_kind *kind; /* NULL for one that this agent does not know */
    struct job *job;
    int64_t started_ms;
    size_t input_size;
    const char *code, *error; /* of a failure that the job does not show */
};

/* A kind that brings a whole file in its claim. */
bool errand_is_bulky(const char *kind);

void errand_init(struct errand *errand, const char *kind);
void errand_clear(struct errand *errand);

/* The copy is NULL if this host has none. changed is made active as the job goes on. */
void errand_start(struct errand *errand, const struct copy *copy, const json_t *claim,
                  struct event *changed);

/* Ends the job, and makes this the result. Both strings are constants. */
void errand_fail(struct errand *errand, const char *code, const char *error);

/* Whether the result can be sent: the job is over, and the controller has the status it caused. */
bool errand_is_done(const struct errand *errand, const struct copy *copy);

/* The fields of the result, but for the output. */
json_t *errand_result(const struct errand *errand);
