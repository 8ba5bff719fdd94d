#include "store/session.h"

#include <glib.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/schema.h"

/* For a server that has only just been started, or a lock that is soon let go. */
enum { PATIENCE_MS = 3000 };

struct session {
    struct event_base *base;
    struct timing timing;
    struct store *store;

    bool answered;
    enum refusal refusal;
    json_t *document;
    char *error;
};

static void on_answer(void *caller, const struct answer *answer)
{
    struct session *session = caller;
    session->answered = true;
    session->refusal = answer->refusal;
    if (answer->refusal)
        session->error =
            g_strchomp(g_strdup(answer->error ? answer->error : refusal_word(answer->refusal)));
    else
        session->document =
            answer->document ? json_loads(answer->document, 0, NULL) : json_object();
}

struct session *session_open(const char *conninfo, bool upgrade, char **error)
{
    log_set_level(LOG_LEVEL_ERROR); /* the caller reports failures itself */
    struct session *session = g_new(struct session, 1);
    *session = (struct session){ event_base_new(), { .renew_interval_ms = 10000 } };
    g_free(timing_complete(&session->timing));
    session->store =
        store_open(session->base, conninfo, &session->timing, &(struct store_hooks){ 0 });

    json_auto_t *versions = NULL;
    if (!session->store)
        *error = g_strdup(MALFORMED_CONNINFO);
    else if (upgrade)
        versions = session_upgrade(session, false, error);
    if (!session->store || (upgrade && !versions)) {
        session_close(session);
        return NULL;
    }
    store_schema_is_ready(session->store);
    return session;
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

enum refusal session_refusal(const struct session *session)
{
    return session->refusal;
}

json_t *session_upgrade(struct session *session, bool rehearse, char **error)
{
    int64_t until_ms = monotonic_ms() + PATIENCE_MS;
    for (;;) {
        int64_t began_ms = monotonic_ms();
        g_autofree char *cause = NULL;
        json_t *versions = session_ask(session, OP_UPGRADE, schema_offer(rehearse), &cause);
        if (versions)
            return versions;

        int64_t pause_ms = schema_retry_pause_ms(session->refusal, monotonic_ms() - began_ms);
        if (pause_ms == SCHEMA_NO_RETRY || monotonic_ms() + pause_ms > until_ms) {
            *error = session->refusal == REFUSAL_ROW_LOCKED
                         ? g_strconcat("the schema's upgrade had to give way, and a controller "
                                       "would go on trying: ",
                                       cause, NULL)
                         : g_steal_pointer(&cause);
            return NULL;
        }
        g_usleep(1000 * (gulong)pause_ms);
    }
}

void session_close(struct session *session)
{
    g_clear_pointer(&session->store, store_close);
    event_base_free(session->base);
    g_free(session);
}
