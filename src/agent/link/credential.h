/* The bearer token that this host presents. An operator gives a host either its own token, or a
 * join token that a whole fleet shares. A join token is exchanged once for the host's own, which
 * is kept in the state directory and used at every later start. */
#pragma once

#include "agent/options.h"
#include "agent/state.h"

#include <tenure/tenure.h>

/* The token in --token-file. If that is a join token, or there is none, the host token kept from an
 * earlier join comes first. "" for none; NULL on failure. */
char *credential_read(const struct agent_options *options, const struct state_dir *state,
                      GError **error);

/* The same, leaving any kept token aside. */
char *credential_read_given(const struct agent_options *options, GError **error);

bool credential_keep(const struct state_dir *state, const char *token, GError **error);
void credential_discard(const struct state_dir *state);

/* A client of the controllers that presents this token. NULL if the settings are unusable. */
struct tenure_client *credential_connect(const struct agent_options *options, const char *token,
                                         GError **error);

bool credential_must_join(const char *token);

/* Asks once for this host's own token, with a client that presents a join token, and keeps it. NULL
 * with no error means that it is worth asking again. */
char *credential_join(struct tenure_client *client, const struct state_dir *state, GError **error);
