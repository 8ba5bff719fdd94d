#include "store/session.h"

#include <glib.h>

#include "base/clock.h"
#include "base/log.h"

/* A server that has only just been started gets this long to take connections. */
enum { PATIENCE_MS = 3000, STEP_MS = 20 };

struct session {
    struct event_base *base;
    struct store *store;
    bool answered;
    json_t *document;
    char *error;
};

static void on_migrated(void *context, const char *error)
{
    struct session *session = context;
    session->answered = true;
    session->error = g_strdup(error);
}

static void on_answer(void *caller, const struct answer *answer)
{
    struct session *session = caller;
    const char *cause = store_last_error(session->store);
    session->answered = true;
    if (answer->refusal)
        session->error =
            g_strchomp(g_strdup(answer->from_store && cause ? cause : answer->refusal));
    else
        session->document =
            answer->document ? json_loads(answer->document, 0, NULL) : json_object();
}

static void wait_for_migration(struct session *session)
{
    struct timeval step = timeval_from_ms(STEP_MS);
    int64_t until_ms = monotonic_ms() + PATIENCE_MS;
    while (!session->answered) {
        event_base_loopexit(session->base, &step);
        event_base_dispatch(session->base);
        const char *cause = store_last_error(session->store);
        if (!session->answered && cause && monotonic_ms() > until_ms)
            on_migrated(session, cause);
    }
}

struct session *session_open(const char *conninfo, bool migrate, char **error)
{
    struct timing timing = { .renew_interval_ms = 10000 };
    g_free(timing_complete(&timing));
    log_set_level(LOG_LEVEL_ERROR); /* the caller reports failures itself */

    struct session *session = g_new0(struct session, 1);
    struct store_hooks hooks = { migrate ? on_migrated : NULL, .context = session };
    session->base = event_base_new();
    session->store = store_open(session->base, conninfo, &timing, &hooks);
    if (!session->store)
        session->error = g_strdup(MALFORMED_CONNINFO);
    else if (migrate)
        wait_for_migration(session);

    if (!session->error)
        return session;
    *error = g_strchomp(g_steal_pointer(&session->error));
    session_close(session);
    return NULL;
}

json_t *session_ask(struct session *session, enum operation_id operation, json_t *item,
                    char **error)
{
    session->answered = false;
    store_submit(session->store, operation, item, on_answer, session);
    while (!session->answered)
        event_base_loop(session->base, EVLOOP_ONCE);
    if (session->error)
        *error = g_steal_pointer(&session->error);
    return g_steal_pointer(&session->document);
}

void session_close(struct session *session)
{
    g_clear_pointer(&session->store, store_close);
    event_base_free(session->base);
    g_free(session);
}
