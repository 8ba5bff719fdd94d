/* Holds one host's lease, and says whether the host may act.
 *
 * The leaser renews at a random 0.5 to 1.5 intervals on connections of its own. It gives an attempt
 * one interval at most, never has two under way, and after a failure backs off for up to one
 * interval. Interval and TTL come from the controller. It never heartbeats. */
#pragma once

#include <tenure/client.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tenure_leaser;

/* All zero before the first grant. After that it describes the last grant, live or not. */
struct tenure_lease {
    bool may_act;       /* at the moment this was read */
    int64_t term;       /* the first generation since the lease was last gained */
    int64_t generation; /* the highest given in this term, which a write must carry */
    int64_t sent_ms;    /* tenure_now_ms() when the last successful renewal was sent */
    int64_t ttl_ms;     /* the host may act until sent_ms plus 98% of this */
    int64_t interval_ms;
    int64_t latency_ms; /* how long that renewal took */
};

struct tenure_leaser_options {
    struct tenure_endpoint endpoint;
    const char *agent_id;
    const char *holder; /* names this boot of this machine; NULL for none */

    /* Each may be NULL. They run inside tenure_leaser_step or on the leaser's thread, where they
     * delay renewals, and may use any function that is safe from any thread. For one reply the
     * order is fenced, regained, then renewed or failed. */

    /* Every grant and renewal, even one that came too late to allow acting. */
    void (*renewed)(void *context, const struct tenure_lease *lease);
    /* Every attempt that was refused or got no answer. */
    void (*failed)(void *context, const struct tenure_reply *reply);
    /* The host may no longer act. The cause is "expired", "new_term" (regained follows at once) or
     * the controller's "lease_held", "released" or "fenced_by_operator". */
    void (*fenced)(void *context, const char *cause);
    /* The host may act: for the first time, or again after fenced. */
    void (*regained)(void *context, const struct tenure_lease *lease);
    void *context;
};

/* NULL, with the cause in error, for bad options. Strings are copied. Nothing is sent until the
 * leaser is stepped or its thread started. */
struct tenure_leaser *tenure_leaser_new(const struct tenure_leaser_options *options,
                                        char error[TENURE_ERROR_SIZE]);

/* Saves the controller a connection: one client, which should send only heartbeats, once an
 * interval, uses the leaser's, and renewals are timed to fall between them. Neither ever waits for
 * the other. One that finds the connection in use dials, and each then keeps its own for a while.
 * Call this at most once, before either has sent anything, and free the client before the leaser.
 * They may run on different threads. */
void tenure_leaser_lend(struct tenure_leaser *leaser, struct tenure_client *heartbeats);

/* Either watch this descriptor, and step whenever it is readable (which never blocks)... */
int tenure_leaser_fd(const struct tenure_leaser *leaser);
void tenure_leaser_step(struct tenure_leaser *leaser);

/* ...or have a thread, with every signal blocked, do so. False with errno if it cannot start. */
bool tenure_leaser_start_thread(struct tenure_leaser *leaser);

/* A planned stop: ends the thread, stops acting and renewing for good, and releases the lease.
 * Blocks for 2 s at most, and makes no callback. True if the controller answered the release. */
bool tenure_leaser_stop(struct tenure_leaser *leaser);

/* Without a stop before it, leaves the lease to expire. Accepts NULL. */
void tenure_leaser_free(struct tenure_leaser *leaser);

/* The rest are safe from any thread. */

/* Whether the host may change its sandboxes now, by a fresh look at the clock. If so, *generation
 * (which may be NULL) is the generation for the write. */
bool tenure_may_act(struct tenure_leaser *leaser, int64_t *generation);

struct tenure_lease tenure_leaser_lease(struct tenure_leaser *leaser);

/* Raises the generation to a sandbox's lease_gen, learnt from a work list that named this term.
 * Does nothing if that is not the current term. */
void tenure_leaser_note_generation(struct tenure_leaser *leaser, int64_t term, int64_t generation);

/* As tenure_client_set_token. */
bool tenure_leaser_set_token(struct tenure_leaser *leaser, const char *token);

#ifdef __cplusplus
}
#endif
