#include "controller/api/auth.h"

#include <glib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/timer.h"

enum {
    POLL_MS = 250,
    TRUST_MS = 10000, /* in what is remembered, after the last look for revocations */
    RECHECKS_PER_POLL = 256,
};

struct auth {
    struct store *store;
    void (*exposed)(void *context);
    void *context;
    struct event *poll;
    bool polling, known, required;
    int64_t polled_at_ms, expiring;

    /* A principal is believed only in the era in which it was verified. A new one begins whenever a
     * token may have ended that no poll has named. */
    unsigned era;
    unsigned rechecked_era;      /* the last in which every principal was verified */
    json_int_t revoked, expired; /* at the last poll; the first is -1 if that failed */
    GHashTable *ended;           /* the hashes that were last named */
    GHashTable *principals;      /* by hash */
    GHashTable *lookups;         /* under way, by hash */
};

struct token_question {
    struct auth *auth;
    const char *header;
    authenticated_fn *done;
    void *caller;
};

struct token_lookup {
    struct auth *auth;
    unsigned era;
    char hash[TOKEN_HASH_SIZE];
    GArray *questions;
};

static void principal_clear(void *box)
{
    struct principal *principal = box;
    g_free(principal->name);
    g_free(principal->agent_id);
    g_free(principal->project);
}

void principal_unref(struct principal *principal)
{
    g_rc_box_release_full(principal, principal_clear);
}

static void forget(struct auth *auth, const char *hash)
{
    struct principal *principal = g_hash_table_lookup(auth->principals, hash);
    if (principal)
        principal->revoked = true;
    g_hash_table_remove(auth->principals, hash);
}

static void remember(const struct token_lookup *lookup, const char *document)
{
    struct principal *principal = g_hash_table_lookup(lookup->auth->principals, lookup->hash);
    json_auto_t *token = json_loads(document, 0, NULL);
    if (!principal) {
        principal = g_rc_box_new0(struct principal);
        principal->role = role_named(field_text(token, "role"));
        principal->name = g_strdup(field_text(token, "name"));
        principal->agent_id = g_strdup(field_text(token, "agent_id"));
        principal->project = g_strdup(field_text(token, "project"));
        g_hash_table_insert(lookup->auth->principals, g_strdup(lookup->hash), principal);
    }
    principal->verified_in = lookup->era;
    if (field_text(token, "expires_at"))
        principal->ends_at_ms = monotonic_ms() + field_integer(token, "left_ms");
}

static void on_looked_up(void *caller, const struct answer *answer)
{
    struct token_lookup *lookup = caller;
    struct auth *auth = lookup->auth;
    g_hash_table_remove(auth->lookups, lookup->hash);
    if (answer->document)
        remember(lookup, answer->document);
    else if (!answer->from_store)
        forget(auth, lookup->hash);

    struct principal *principal = g_hash_table_lookup(auth->principals, lookup->hash);
    for (unsigned i = 0; i < lookup->questions->len; i++) {
        struct token_question question = g_array_index(lookup->questions, struct token_question, i);
        question.done(question.caller, principal ? g_rc_box_acquire(principal) : NULL,
                      answer->refusal);
    }
    g_array_unref(lookup->questions);
    g_free(lookup);
}

/* Gives the lookup that is under way, having begun one if need be. */
static struct token_lookup *look_up(struct auth *auth, const char *hash)
{
    struct token_lookup *lookup = g_hash_table_lookup(auth->lookups, hash);
    if (!lookup) {
        lookup = g_new(struct token_lookup, 1);
        *lookup = (struct token_lookup){ auth, auth->era };
        g_strlcpy(lookup->hash, hash, sizeof lookup->hash);
        lookup->questions = g_array_new(false, false, sizeof(struct token_question));
        g_hash_table_insert(auth->lookups, lookup->hash, lookup);
        store_submit(auth->store, OP_FIND_TOKEN, json_pack("{s:s}", "hash", hash), on_looked_up,
                     lookup);
    }
    return lookup;
}

static const char *bearer_token(const char *header)
{
    static const char scheme[] = "Bearer ";
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return NULL;
    header += strlen(scheme);
    return header + strspn(header, " ");
}

static void answer_question(const struct token_question *question)
{
    struct auth *auth = question->auth;
    const char *token = bearer_token(question->header);
    if (!auth->required && !auth->exposed) {
        question->done(question->caller, NULL, REFUSAL_NONE);
        return;
    }
    if (!token) {
        question->done(question->caller, NULL, REFUSAL_NO_TOKEN);
        return;
    }

    char hash[TOKEN_HASH_SIZE];
    token_hash(token, hash);
    struct principal *principal = g_hash_table_lookup(auth->principals, hash);
    if (principal && principal->verified_in == auth->era &&
        monotonic_ms() - auth->polled_at_ms < TRUST_MS)
        question->done(question->caller, g_rc_box_acquire(principal), REFUSAL_NONE);
    else
        g_array_append_vals(look_up(auth, hash)->questions, question, 1);
}

/* Gives how many of them the last list lacked. */
static json_int_t take_ended(struct auth *auth, const json_t *hashes)
{
    g_autoptr(GHashTable) before = auth->ended;
    auth->ended = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_int_t news = 0;
    for (size_t i = 0; i < json_array_size(hashes); i++) {
        const char *hash = json_string_value(json_array_get(hashes, i));
        struct token_lookup *lookup = g_hash_table_lookup(auth->lookups, hash);
        if (lookup) /* its answer may be older than this list */
            lookup->era = auth->era - 1;
        forget(auth, hash);
        g_hash_table_add(auth->ended, g_strdup(hash));
        news += !g_hash_table_contains(before, hash);
    }
    return news;
}

/* Hosts may leave all day, and each new era costs every other host a lookup before it can renew. So
 * none begins if the list accounts for the whole rise in the counts. It does not when over a
 * thousand end at once, or the database's clock has stepped back. */
static void take_endings(struct auth *auth, const json_t *state)
{
    json_int_t revoked = field_integer(state, "revoked"), expired = field_integer(state, "expired");
    const json_t *hashes = json_object_get(state, "hashes");
    json_int_t news = json_is_array(hashes) ? take_ended(auth, hashes) : 0;
    auth->era += auth->revoked < 0 || revoked < auth->revoked || expired < auth->expired ||
                 news != revoked - auth->revoked + expired - auth->expired;
    auth->revoked = revoked;
    auth->expired = expired;
}

static void take_state(struct auth *auth, const char *document)
{
    json_auto_t *state = json_loads(document, 0, NULL);
    take_endings(auth, state);
    auth->polled_at_ms = monotonic_ms();
    auth->expiring = field_integer(state, "expiring");

    /* A restore from before the first token must not open a running controller. */
    auth->required |= field_flag(state, "required");
    if (!auth->known && !auth->required && auth->exposed)
        auth->exposed(auth->context);
    auth->known = true;
}

static void read_state(struct auth *auth, answered_fn *done, void *caller)
{
    store_submit(auth->store, OP_READ_TOKEN_STATE,
                 json_pack("{s:I, s:I}", "revoked", auth->revoked, "expired", auth->expired), done,
                 caller);
}

static void on_first_state(void *caller, const struct answer *answer)
{
    g_autofree struct token_question *question = caller;
    if (answer->document)
        take_state(question->auth, answer->document);
    if (question->auth->known)
        answer_question(question);
    else
        question->done(question->caller, NULL, answer->refusal);
}

void auth_check(struct auth *auth, const char *header, authenticated_fn *done, void *caller)
{
    struct token_question question = { auth, header, done, caller };
    const char *token = bearer_token(header);

    /* One of our tokens, while none is known to exist, may be the first and newer than the poll. */
    if (auth->known && (auth->required || !token || !g_str_has_prefix(token, TOKEN_PREFIX)))
        answer_question(&question);
    else
        read_state(auth, on_first_state, g_memdup2(&question, sizeof question));
}

/* The database says when a token has expired. While it cannot, our own clock does. */
static gboolean expire_if_due(void *hash, void *value, void *unused)
{
    (void)hash, (void)unused;
    struct principal *principal = value;
    principal->revoked = principal->ends_at_ms && principal->ends_at_ms <= monotonic_ms();
    return principal->revoked;
}

/* A stream or a held poll presents its token only once, so a new era cannot wait to be asked. */
static void recheck_some(struct auth *auth)
{
    GHashTableIter all;
    void *hash, *value;
    int count = 0;
    g_hash_table_iter_init(&all, auth->principals);
    while (count < RECHECKS_PER_POLL && g_hash_table_iter_next(&all, &hash, &value)) {
        const struct principal *principal = value;
        if (principal->verified_in != auth->era) {
            look_up(auth, hash);
            count++;
        }
    }
    if (!count)
        auth->rechecked_era = auth->era;
}

static void on_polled(void *caller, const struct answer *answer)
{
    struct auth *auth = caller;
    auth->polling = false;
    if (answer->document) {
        take_state(auth, answer->document);
        if (auth->rechecked_era != auth->era)
            recheck_some(auth);
    } else {
        auth->revoked = -1; /* the next answer may come from another server */
        g_hash_table_foreach_remove(auth->principals, expire_if_due, NULL);
    }
}

static void on_poll(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct auth *auth = argument;
    if (!auth->polling)
        read_state(auth, on_polled, auth);
    auth->polling = true;
}

struct auth *auth_new(struct event_base *base, struct store *store, void (*exposed)(void *context),
                      void *context)
{
    struct auth *auth = g_new(struct auth, 1);
    *auth =
        (struct auth){ store, exposed, context, event_new(base, -1, EV_PERSIST, on_poll, auth) };
    auth->principals =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)principal_unref);
    auth->lookups = g_hash_table_new(g_str_hash, g_str_equal);
    auth->ended = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return auth;
}

void auth_start(struct auth *auth)
{
    timer_start(auth->poll, POLL_MS);
    on_poll(-1, 0, auth);
}

void auth_free(struct auth *auth)
{
    event_free(auth->poll);
    g_hash_table_unref(auth->principals);
    g_hash_table_unref(auth->lookups);
    g_hash_table_unref(auth->ended);
    g_free(auth);
}

bool auth_is_known(const struct auth *auth)
{
    return auth->known;
}

bool auth_is_required(const struct auth *auth)
{
    return auth->required;
}

int64_t auth_count_expiring(const struct auth *auth)
{
    return auth->expiring;
}
