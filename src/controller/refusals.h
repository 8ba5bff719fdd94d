/* The error that a caller gets for each word of refusal from the store or from a host. */
#pragma once

#include <jansson.h>

struct refusal {
    const char *word;
    int status;
    const char *code;
    const char *message; /* {name} stands for the request's field of that name */
};

/* A word that has no row gives a 500. */
const struct refusal *refusal_find(const char *word);

/* The caller frees it with g_free. */
char *refusal_message(const struct refusal *refusal, json_t *fields);
