/* The copies on this host, and those that it is asked for. Each is known by id and fencing token
 * together, since a sandbox can leave a host and come back. Nothing here asks whether the host may
 * act: that is the caller's business. */
#pragma once

#include "agent/copies/plan.h"
#include "agent/drivers/driver.h"
#include "agent/drivers/template.h"
#include "shim/protocol.h"

#include <event2/event.h>
#include <glib.h>
#include <jansson.h>

struct copies {
    struct event_base *base;
    struct state_dir *state;
    const struct driver *driver;
    struct event *changed; /* made active whenever a copy changes by itself */
    GHashTable *by_name;
};

struct copy {
    struct copies *copies;
    char *name; /* "ID@TOKEN" */
    char *id;
    int64_t fencing_token;
    char *directory;

    /* From the claim on disk. */
    double cpu;
    int64_t memory_mb;
    bool freezes_by_hook;

    /* From the work list. */
    enum row_status listed_as; /* unlike standing.row, never what a reply has said since */
    json_t *sandbox;           /* kept only until the copy starts */
    bool replace;
    int64_t grace_ms, ttl_ms;

    struct copy_facts facts;
    bool launched; /* by this run of the agent */
    int64_t idle_since_ms;
    struct shim_report ending;
    char *detail; /* why it ended, unless an exit code says it all */

    int start_fd;          /* to a shim that awaits its order to start; or -1 */
    bool dismissed;        /* such a shim was sent away, and its cgroup may be left */
    struct event *watcher; /* on a connection to the shim */
    struct shim_limits limits_sent;
    bool stop_sent;

    /* For whoever reports its status. */
    void *report;
    int64_t retry_at_ms;
};

/* Finds the copies in the state directory and reattaches to their shims. */
void copies_open(struct copies *copies);

/* Leaves the shims running. */
void copies_close(struct copies *copies);

struct copy *copies_find(const struct copies *copies, const char *id, int64_t fencing_token);

/* Finds it, or adds it as absent. The id must be valid. */
struct copy *copies_get(struct copies *copies, const char *id, int64_t fencing_token);

/* Tries again to reach shims. With a current work list to say that nobody waits for their news, it
 * also forgets copies that ended long ago. */
void copies_tidy(struct copies *copies, bool list_is_current);

/* Each of these two ends the copy, with the reason as its detail, if it fails. The template is NULL
 * if the host has none of that name. The first also has the empty sandbox built, which takes longer
 * than the claim does. */
void copy_prepare(struct copy *copy, const struct sandbox_template *template);
void copy_start(struct copy *copy, const struct sandbox_template *template,
                struct shim_limits limits);

/* These two may not get through, and cost nothing to repeat. */
void copy_set_limits(struct copy *copy, struct shim_limits limits);
void copy_stop(struct copy *copy);
