/* The sandboxes that are waiting for room: those that are queued, replacements that fit
 * nowhere, and those that a drain is to move. This is their order within each project; queue_pass.c
 * gives them room.
 *
 * Those of a project that ask for the same thing form a line. If the first of a line does not fit,
 * none does, so the work of a pass depends on the number of lines and not on their length. */
#pragma once

#include "core/fleet.h"

struct queue_entry {
    char *id;
    int64_t generation; /* of its row; a queued one has it from its arrival, so it gives its age */
    int priority;
    int64_t since_ms, until_ms; /* on the database's clock; 0 for a replacement */
    char *owner_id;             /* the host that a replacement is leaving; NULL if it is queued */

    struct line *line;
    GSequenceIter *in_line, *in_deadlines; /* NULL while it is out */
    GList in_arrivals;
    bool is_listed;
};

struct line {
    struct backlog *backlog;
    char *key;
    struct demand *demand;
    GSequence *waiters;        /* those that are not out, in order */
    GSequenceIter *in_backlog; /* NULL while there are none */
    size_t members;

    uint64_t tried_at;      /* no host had room for it at this version of the fleet */
    bool is_hopeless;       /* nor could any have held it */
    uint64_t group_version; /* for which those two hold, if it has a spread */
};

/* All that one project has waiting. */
struct backlog {
    struct project *project;
    GHashTable *lines_by_key;
    GSequence *lines; /* by their first waiters */
    size_t members, key_bytes;

    /* The waiter for which room is kept, and where. */
    struct queue_entry *keeper;
    struct host *kept_host;
    struct demand *kept_demand; /* what is in that host's `kept` now; or NULL */
    unsigned overtaken;         /* by other projects, on that host */
    uint64_t overdue_at;        /* the version at which that became too often; or 0 */

    /* When hosts were last proposed to the database for it. */
    bool has_proposed;
    int64_t proposed_at_ms;
    uint64_t proposed_at;
};

struct queue {
    struct fleet *fleet;
    GHashTable *waiters;  /* by id */
    GHashTable *backlogs; /* by project */
    GSequence *deadlines;
    GQueue queued, replacements; /* each in order of arrival */
    int replacements_seen;

    GQueue unread;   /* the ids of queued sandboxes that later reads are to bring */
    bool is_loading; /* some of those have been there all along, so the order is not known yet */

    uint64_t passed_at; /* the version of the fleet at which a pass left nothing undone */
    bool was_cut_short;
};

struct queue *queue_new(struct fleet *fleet);
void queue_free(struct queue *queue);

/* Adds a waiter, from the first six members of `like`, or marks it listed if it is there. `key`
 * stands for what it asks, which `parse` turns into a demand if no line has that key yet. */
void queue_add(struct queue *queue, const struct queue_entry *like, const char *project,
               const char *key, struct demand *(*parse)(const char *key));

struct queue_entry *queue_find(const struct queue *queue, const char *id);

/* The waiter may be NULL. */
void queue_remove(struct queue *queue, struct queue_entry *waiter);

/* To take in a whole list of `queued` or of `replacements`: unlist them, add each, and drop the
 * rest. */
void queue_unlist(GQueue *arrivals);
void queue_drop_unlisted(struct queue *queue, GQueue *arrivals);

/* A waiter is out while a write about it is under way, and is then removed or put back. */
void queue_take_out(struct queue_entry *waiter);
void queue_put_back(struct queue *queue, struct queue_entry *waiter);

struct queue_entry *line_first(const struct line *line);

bool queue_has_expired(const struct queue *queue, const struct queue_entry *waiter);

/* A waiter whose time is up and which is not out; or NULL. */
struct queue_entry *queue_first_expired(const struct queue *queue);

/* Leaves out those that a drain has yet to stop. */
size_t queue_count_replacements(const struct queue *queue);

/* Among its project's waiters, from 1. */
size_t queue_place(const struct queue_entry *waiter);

/* The limit that keeps the project from queueing one more, be it its own or the controller's. */
struct excess queue_excess(const struct queue *queue, const struct project *project);

/* Keeps room for its keeper on its kept host, and in its quota. */
void backlog_hold(struct backlog *backlog);

/* Lets go of any room that is kept for the project. */
void backlog_release(struct backlog *backlog);
void backlog_set_keeper(struct backlog *backlog, struct queue_entry *keeper);
