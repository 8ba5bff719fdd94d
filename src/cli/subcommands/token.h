/* An admin's requests, which go to the database if there is no token to show a controller. Those
 * that give a document quit on a failure. */
#pragma once

#include "cli/invocation.h"
#include "store/operations.h"

bool token_goes_to_database(const struct invocation *invocation);
json_t *token_ask_database(const struct invocation *invocation, enum operation_id operation,
                           json_t *item);

/* Makes a token by either way. The document has its text. */
json_t *token_create(struct invocation *invocation, json_t *fields);
