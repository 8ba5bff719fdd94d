/* The error that a caller gets for each refusal. Several refusals can share a code, which is what
 * programs act on, and differ in the message, which tells a person the cause. */
#pragma once

#include <jansson.h>

#include "store/refusal.h"

struct error_reply {
    int status;
    const char *code;
    const char *message; /* {name} stands for the request's field of that name */
};

/* A refusal that is not meant for callers gives a 500. */
const struct error_reply *error_reply_for(enum refusal refusal);

/* The caller frees it with g_free. */
char *error_reply_message(const struct error_reply *reply, json_t *fields);
