/* The snapshot of all hosts, templates and projects that the scheduler works from, and the choice
 * of a host. A wrong "yes" from it is caught by the recheck in the database; a "no" counts only
 * straight after a read. */
#pragma once

#include "core/index/search.h"
#include "core/judgement.h"
#include "core/project.h"

struct template_sizes {
    int64_t millicpu, memory_mb;
    int64_t disk_mb; /* 0 for no limit */
};

struct fleet {
    GPtrArray *hosts;
    GHashTable *hosts_by_id;
    GHashTable *traits;    /* for traits_share */
    GHashTable *templates; /* name to struct template_sizes */
    GHashTable *projects;  /* by name; none is ever removed */
    struct groups *groups;
    GHashTable *restarting; /* the set of hosts whose agents may be */
    int64_t read_at_ms;     /* on the database's clock; 0 before the first read */
    enum strategy strategy;
    struct host_index *index;
    struct totals total;        /* of the hosts that are not fenced */
    struct judgement judgement; /* the last */

    /* So that a read costs only as much as it brings. */
    GPtrArray *to_review;  /* the hosts that are `seen` or `doubted` */
    int64_t next_lapse_ms; /* no lease, freshness, penalty or restart runs out before this */

    /* So that a sandbox which is waiting is held only against what has changed. */
    uint64_t version;    /* rises with every change that could matter to one */
    uint64_t widened_at; /* the version at which a host last gained anything but free room */
    GQueue gainers;      /* hosts by the version at which each last gained anything, latest first */
};

struct fleet *fleet_new(enum strategy strategy);
void fleet_free(struct fleet *fleet);

struct host *fleet_find(const struct fleet *fleet, const char *id);

/* Every name is a project. */
struct project *fleet_project(struct fleet *fleet, const char *name);

/* Records that the host may now take something that it would not take before. */
void fleet_note_gain(struct fleet *fleet, struct host *host);

/* Keeps the host from being chosen until the next read. */
void fleet_doubt(struct fleet *fleet, struct host *host);

/* A read is applied by calling fleet_update for each host in it, and then fleet_finish_read. After
 * a full one, hosts that it did not mention are dropped. */
struct host *fleet_update(struct fleet *fleet, const char *id);
void fleet_finish_read(struct fleet *fleet, int64_t read_at_ms, bool full);

/* A new reference to the demand, or to a copy of it with the sizes that it leaves to its template.
 */
struct demand *fleet_size_demand(const struct fleet *fleet, struct demand *demand);

/* The best available host other than `avoid`, or NULL. */
struct host *fleet_pick(struct fleet *fleet, struct demand *demand, const struct host *avoid,
                        int64_t now_ms);

/* Whether a host whose agent may be restarting would take the demand, once it had its lease. */
bool fleet_is_worth_awaiting(const struct fleet *fleet, const struct demand *demand);

/* As of the last read. Valid until the next call on this fleet. */
const struct judgement *fleet_judge(struct fleet *fleet, struct demand *demand);

/* The name that hosts offer which is most like this one, or NULL. It looks at a bounded number. */
const char *fleet_similar_template(const struct fleet *fleet, const char *name);

/* The same for a feature, among those that hosts declare or tenure-agent can. NULL if the name is
 * itself one of them. */
const char *fleet_similar_feature(const struct fleet *fleet, const char *name);

/* Room set aside on a host for a placement, until a read shows the placement or it has failed.
 * Without it, every request between two reads would choose the same host. */
struct pending_placement {
    struct host *host;
    struct demand *demand;
    int64_t used_slots;      /* of the host, when the room was set aside */
    struct project *project; /* NULL unless it is charged to one */
};

struct pending_placement *pending_placement_new(struct host *host, struct demand *demand);

/* Sets it aside in that project's quota too. */
void pending_placement_charge(struct pending_placement *pending, struct project *project);
void pending_placement_free(void *pending);
