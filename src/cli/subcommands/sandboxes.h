/* sandboxes.c has the subcommands that act on sandboxes. A create's body is made of its flags:
 * each row that names a field is copied into the request. This header is the part that `tenure
 * run` and `tenure exec` share with them. */
#pragma once

#include "cli/invocation.h"

/* The request that the flags describe. Unless they say otherwise, it has an id of its own, so that
 * it can be repeated, and the template `base`, so that it goes only to a host that can run it. */
json_t *sandbox_request(const struct invocation *invocation);

/* Quits unless every argument is UTF-8, which is all that JSON carries. */
void require_text_arguments(char **arguments);

/* Longer than a controller takes to give up on a create. */
enum { CREATE_TIMEOUT_MS = 10 * 60 * 1000 };

enum { CREATE_TRIES = 3 };

struct tenure_reply;

/* Whether a create may have been lost on the way, so that it is worth repeating. */
bool create_is_in_doubt(const struct tenure_reply *reply);

/* The record of a sandbox that is being stopped, once it has ended. NULL if it has not after some
 * seconds, or at Ctrl-C. */
json_t *sandbox_await_end(struct tenure_client *client, const char *id);
