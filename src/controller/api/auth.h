/* Says whose token a request bears. Only valid tokens are remembered: a token is called invalid on
 * the database's word alone, each time. */
#pragma once

#include "store/store.h"
#include "store/token.h"

struct principal {
    enum role role;
    bool revoked;         /* or expired */
    int64_t ends_at_ms;   /* monotonic; 0 if it does not expire */
    unsigned verified_in; /* see auth.c */
    char *name;
    char *agent_id; /* of a host token */
    char *project;  /* of a client token */
};

void principal_unref(struct principal *principal);

struct auth;

/* If `exposed` is not NULL, nobody is let in without a token, and it is called if none exists. */
struct auth *auth_new(struct event_base *base, struct store *store, void (*exposed)(void *context),
                      void *context);

/* Starts following revocations. */
void auth_start(struct auth *auth);
void auth_free(struct auth *auth);

/* Whether the database has said if any token exists, and whether one does. */
bool auth_is_known(const struct auth *auth);
bool auth_is_required(const struct auth *auth);

/* How many tokens were near their expiry at the last look; read_token_state.sql says how near. */
int64_t auth_count_expiring(const struct auth *auth);

/* The callee gets a reference to the principal. With no refusal it is verified, or NULL where no
 * token is needed. With the store's refusal it is whose the token was lately, if anyone's. */
typedef void authenticated_fn(void *caller, struct principal *principal, enum refusal refusal);

/* `header` is the Authorization header or NULL, and must last until `done`, which may be called at
 * once. */
void auth_check(struct auth *auth, const char *header, authenticated_fn *done, void *caller);
