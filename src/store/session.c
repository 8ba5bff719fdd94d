#include "store/session.h"

#include <glib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/schema.h"

/* A server that has only just been started gets this long to take connections. */
enum { PATIENCE_MS = 3000, STEP_MS = 20 };
enum { REHEARSALS_MAX = 4 };

struct session {
    struct event_base *base;
    struct store *store;
    bool answered, gave_way;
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
    const char *cause = answer->error ? answer->error : store_last_error(session->store);
    session->answered = true;
    session->gave_way = answer_is(answer, "row_locked");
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

json_t *session_rehearse_upgrade(struct session *session, char **error)
{
    for (int attempt = 1;; attempt++) {
        int64_t began_ms = monotonic_ms();
        g_autofree char *cause = NULL;
        json_t *plan = session_ask(session, OP_UPGRADE, schema_offer(true), &cause);
        if (plan)
            return plan;
        if (!session->gave_way || attempt == REHEARSALS_MAX) {
            *error =
                g_strconcat(session->gave_way ? "the upgrade had to give way each time, and at "
                                                "start would go on trying: "
                                              : "",
                            cause, NULL);
            return NULL;
        }
        g_usleep(1000 * (gulong)schema_pause_ms(monotonic_ms() - began_ms));
    }
}

void session_close(struct session *session)
{
    g_clear_pointer(&session->store, store_close);
    event_base_free(session->base);
    g_free(session);
}
