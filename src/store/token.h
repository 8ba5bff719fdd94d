/* Tokens: their roles, how one is made, and the hash by which the database knows it. */
#pragma once

#include <jansson.h>

/* Bits, so that a route can name several. */
enum role {
    ROLE_ADMIN = 1 << 0,
    ROLE_OPERATOR = 1 << 1,
    ROLE_CLIENT = 1 << 2,
    ROLE_READ_ONLY = 1 << 3,
    ROLE_HOST = 1 << 4,
    ROLE_JOIN = 1 << 5,
    ROLE_ANY = (1 << 6) - 1,
    ROLE_PUBLIC = 1 << 6, /* of a route: it needs no token */
};

/* In the order of the bits, ending with NULL. */
extern const char *const role_names[];

const char *role_name(enum role role);

/* 0 if there is no such role. */
enum role role_named(const char *name);

#define TOKEN_PREFIX "tenure_"

enum { TOKEN_HASH_SIZE = 65 };
void token_hash(const char *token, char hash[TOKEN_HASH_SIZE]);

/* NULL if a token may have these fields; otherwise why not. */
const char *token_objection(const json_t *fields);

/* Makes a token, and completes the fields for storing it: its hash, and a name and project where
 * those are due. The caller frees the token with g_free. */
char *token_issue(json_t *fields);
