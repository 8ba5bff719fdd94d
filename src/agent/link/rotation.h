/* Keeps a running agent's bearer token current. When the controller refuses it, or on SIGHUP, the
 * event loop reads the token again and hands it to each client. If all that the host has is a join
 * token, or the controller has forgotten the host, it joins again.
 *
 * A token that an operator has revoked is not replaced by joining, or revoking would do nothing.
 * The file is not watched either, so half a file cannot cut off a host whose token works. */
#pragma once

#include "agent/link/link.h"
#include "agent/options.h"
#include "agent/state.h"

#include <stdatomic.h>

struct rotation {
    const struct controller_link *link;
    const struct agent_options *options;
    const struct state_dir *state;
    void (*changed)(void *context, const char *token); /* after the link has it */
    void *context;

    int fd; /* readable once a request has been refused */
    atomic_bool forgotten, forbidden;
    char *token;
    char *complaint; /* the last one logged */
    struct event *refused, *hangup;
    struct tenure_call *join;
    int64_t join_after_ms, changed_at_ms;
};

/* The caller fills in the first five members. `token` is the one that the link has. */
void rotation_open(struct rotation *rotation, const char *token);
void rotation_close(struct rotation *rotation);

/* Whether the reply refuses the token: it is not valid, or is another host's or another role's. */
bool rotation_may_mend(const struct tenure_reply *reply);

/* Give it replies to the host's requests. Safe from any thread. */
void rotation_note_reply(struct rotation *rotation, const struct tenure_reply *reply);
