#include "store/token.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/random.h>

#include "base/digest.h"
#include "base/json.h"

/* A token is this much randomness, so a plain hash of it cannot be searched. */
enum { SECRET_BYTES = 32, NAME_DIGITS = 10, TTL_MAX_SECONDS = 315360000 };

const char *const role_names[] = {
    "admin", "operator", "client", "read-only", "host", "join", NULL
};

const char *role_name(enum role role)
{
    return role_names[g_bit_nth_lsf(role, -1)];
}

enum role role_named(const char *name)
{
    for (int i = 0; role_names[i]; i++)
        if (g_strcmp0(role_names[i], name) == 0)
            return 1 << i;
    return 0;
}

void token_hash(const char *token, char hash[TOKEN_HASH_SIZE])
{
    g_autofree char *digits = digest_of(token);
    g_strlcpy(hash, digits, TOKEN_HASH_SIZE);
}

static enum role role_of(const json_t *fields)
{
    return role_named(field_text(fields, "role"));
}

const char *token_objection(const json_t *fields)
{
    enum role role = role_of(fields);
    bool has_agent = json_object_get(fields, "agent_id");
    if (!role)
        return "role must be one of: admin, operator, client, read-only, host, join";
    if (has_agent != (role == ROLE_HOST))
        return has_agent ? "only a host token has an agent_id"
                         : "a host token needs the agent_id that it speaks for";
    if (json_object_get(fields, "project") && role != ROLE_CLIENT)
        return "only a client token has a project";
    if (field_flag(fields, "ephemeral") && role != ROLE_JOIN)
        return "only a join token can be ephemeral";
    const json_t *ttl = json_object_get(fields, "ttl_seconds");
    if (ttl && (json_number_value(ttl) < 1 || json_number_value(ttl) > TTL_MAX_SECONDS))
        return "a token's ttl must be from 1 s to ten years";
    return NULL;
}

char *token_issue(json_t *fields)
{
    unsigned char secret[SECRET_BYTES];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        g_error("the kernel gave no randomness");
    g_autofree char *digits = g_compute_checksum_for_data(G_CHECKSUM_SHA256, secret, sizeof secret);
    enum role role = role_of(fields);
    char *token = g_strdup_printf(TOKEN_PREFIX "%s_%s", role_name(role), digits);

    char hash[TOKEN_HASH_SIZE];
    token_hash(token, hash);
    json_object_set_new(fields, "hash", json_string(hash));
    if (!json_object_get(fields, "name"))
        json_object_set_new(fields, "name",
                            json_sprintf("%s-%.*s", role_name(role), NAME_DIGITS, hash));
    if (role == ROLE_CLIENT && !json_object_get(fields, "project"))
        json_object_set_new(fields, "project", json_string("default"));
    return token;
}
