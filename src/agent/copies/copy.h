/* A copy is one run of a sandbox on this host. A sandbox can leave a host and come back while
 * its old copy is still there, so a copy is known by id and fencing token together. This is the
 * table of copies, with the means to prepare, start and stop each and to follow its shim's
 * reports. At start the table is rebuilt from the state directory and the running shims, which
 * is how an agent takes over running sandboxes.
 *
 * Nothing here decides what to do, or asks whether the host may act: see work/reconcile.h. */
#pragma once

#include "agent/copies/ending.h"
#include "agent/copies/plan.h"
#include "agent/copies/weighing.h"
#include "agent/drivers/driver.h"
#include "agent/drivers/shim_process.h"
#include "agent/drivers/template.h"
#include "agent/link/heartbeat.h"
#include "shim/protocol.h"

#include <event2/event.h>
#include <glib.h>
#include <jansson.h>

struct copies {
    struct event_base *base;
    struct state_dir *state;
    const struct driver *driver;
    struct event *changed; /* made active whenever a copy changes by itself */
    const char *directory; /* that holds theirs */
    GHashTable *by_name;
    int64_t next_search_ms; /* of /proc, for a shim that has never spoken */

    /* Most copies just run, or ended long ago. They are settled, and a review looks only at the
     * others, so that it costs no more on a full host. */
    GQueue unsettled;
    struct resource_totals settled_use; /* of those that run, all of which the work list names */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by subject */
struct copy {
    struct copies *copies;
    char *name; /* "ID@TOKEN" */
    char *id;
    int64_t fencing_token;
    char *directory;
    GList unsettled_link;
    enum { UNSETTLED, SETTLED_RUNNING, SETTLED_ENDED } settled;

    /* From the file `claim`, which is written before the claim is sent. */
    double cpu;
    int64_t memory_mb, disk_mb; /* a disk_mb of 0 is unlimited */
    bool freezes_by_hook, has_hooks;
    char *template_name; /* NULL if the file does not say */
    json_t *endpoints;   /* [{port, address}]; NULL if it publishes none */

    /* From the work list. */
    enum row_status listed_as;   /* facts.row also follows replies; this does not */
    enum serving listed_serving; /* likewise for facts.row_serving */
    bool replace;                /* it must be frozen by its deadline, when it may be replaced */
    bool listed_as_kept; /* the controller knows of its kept files, and has reserved their disk */
    json_t *sandbox;     /* kept only until the copy starts */
    int64_t grace_ms, ttl_ms;

    struct copy_facts facts;
    int64_t idle_since_ms;
    struct shim_report ending;
    char *detail; /* why it ended, unless an exit code says it all */
    const char *end_reason;

    /* While the shim of an ended copy keeps its files: see shim/keeping.h. */
    int64_t kept_until_ms;     /* on CLOCK_BOOTTIME; otherwise 0 */
    struct weighing *weighing; /* of them, if it has no disk_mb */

    /* For work/trials.c, after a start that failed. */
    enum blame blame;
    bool wants_trial;

    bool launched;  /* by this run of the agent */
    int start_fd;   /* to a shim that awaits its order to start; or -1 */
    bool dismissed; /* such a shim was sent away, and its cgroup may be left */
    bool stop_wanted, stop_sent, grace_denied;
    struct event *watcher; /* on a connection to the shim */
    struct shim_limits limits_sent;
    int64_t serves_until_ms; /* on CLOCK_BOOTTIME, once its row is stopping; see work/reconcile.c */
    int64_t next_restart_ms; /* before which the order is not repeated */
    struct shim_report heard; /* its last report */

    /* One question is open at a time. A shim takes its orders in turn, so an answer shows that it
     * has the TTL that was sent before the question. */
    bool asked, newly_connected;
    int silent_looks;
    int64_t ttl_asked_ms, ttl_held_ms;

    struct shim_process process; /* looked for only when the socket is not enough */
    bool sought, lost_socket;
    enum shim_cause forced; /* why the agent signalled it to end, if it did */

    /* For work/reconcile.c: the status write under way, and when to repeat one that failed. */
    void *report;
    int64_t retry_at_ms;
};

/* Finds the copies in the state directory and reattaches to their shims. */
void copies_open(struct copies *copies);

/* Leaves the shims running. */
void copies_close(struct copies *copies);

struct copy *copies_find(const struct copies *copies, const char *id, int64_t fencing_token);

/* A copy of that template that never became ready, and whose stop hook is failing; or NULL. */
const struct copy *copies_find_stuck_start(const struct copies *copies, const char *template_name);

/* Finds it, or adds it as absent. The id must be valid. */
struct copy *copies_get(struct copies *copies, const char *id, int64_t fencing_token);

/* Call when anything about a copy changes, or for all when the lease does. The next review then
 * looks at it. */
void copy_unsettle(struct copy *copy);
void copies_unsettle(struct copies *copies);

/* Settles it, unless it has something left to do, to tell or to hear. A running copy must have been
 * sent the limits that it should now have. */
void copy_try_to_settle(struct copy *copy);

/* Adds what it takes up while it is live, that many times. */
void copy_add_use(const struct copy *copy, int times, struct resource_totals *totals);

/* Removes a copy that is not live, and its files. */
void copies_forget(struct copy *copy);

/* Call once a second. Tries again to reach shims, and ends by force a copy that should have stopped
 * but whose shim is silent. With a current work list to say that nobody waits for their news, it
 * also forgets copies that ended long ago. */
void copies_tidy(struct copies *copies, bool list_is_current);

/* copy_prepare comes just before the claim is sent. It records the copy on disk and has a shim
 * build the empty sandbox, so that the two waits overlap. copy_start comes once the claim has
 * applied, and has the shim run the workload. If either fails it ends the copy, with the reason as
 * its detail. The template is NULL if the host has none of that name. */
void copy_prepare(struct copy *copy, const struct sandbox_template *template);
void copy_start(struct copy *copy, const struct sandbox_template *template,
                struct shim_limits limits);

/* In place of copy_prepare, when what must come before it has failed. */
void copy_refuse(struct copy *copy, const GError *error);

enum stop_manner { STOP_AT_ONCE, STOP_WITH_GRACE };

/* These may not get through, and cost nothing to repeat. A stop at once cuts a grace short. A
 * restart that reaches the shim after not_after_ms, on CLOCK_BOOTTIME, is dropped. */
void copy_set_limits(struct copy *copy, struct shim_limits limits);
void copy_stop(struct copy *copy, enum stop_manner manner);
void copy_restart(struct copy *copy, int64_t not_after_ms);

/* Whether it has ended and its files can still be read. */
bool copy_has_kept_files(const struct copy *copy);

/* Ends that early. */
void copy_drop_files(struct copy *copy);

/* Whether the lifetime in the work list is known to be the one that the copy has, will start with,
 * or has reached the end of. */
bool copy_has_its_lifetime(const struct copy *copy);

/* When its TTL began to count, on CLOCK_BOOTTIME; 0 if that is not known. */
int64_t copy_started_ms(const struct copy *copy);

/* Whether its TTL has run out, even if something else ended it first. */
bool copy_has_expired(const struct copy *copy);
