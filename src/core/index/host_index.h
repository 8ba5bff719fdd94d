/* Answers questions about the whole fleet without looking at every host. Each answer is the one
 * that a scan in order of position would give, and tests/unit/core/test_index.c holds it to that.
 *
 * The rules stay in host.c. The index only knows enough to pass over hosts that cannot matter: it
 * keeps them in a tree (tree.h) by their tags (tags.h), their standing and their room. search.c
 * and judge.c walk it. */
#pragma once

#include "core/index/tags.h"
#include "core/index/tree.h"

/* The marks that are no tag's. The first four exclude a host from everything. */
#define MARK_DRAINING ((uint64_t)1 << 63)
#define MARK_STALE ((uint64_t)1 << 62)
#define MARK_FENCED ((uint64_t)1 << 61)
#define MARK_CANNOT_START ((uint64_t)1 << 60)
#define MARK_UNHEARD ((uint64_t)1 << 59)
#define MARK_PENALISED ((uint64_t)1 << 58)
#define MARK_STREAMS_MEMORY ((uint64_t)1 << 57)
#define MARK_CAN_FREEZE ((uint64_t)1 << 56)

struct index_entry {
    struct leaf leaf;
    struct host_index *index;
    struct traits *traits; /* a reference to those that the tags came from */
    struct tag **tags;
    uint64_t tag_marks;
    bool has_old_marks;
    GList in_touched; /* its data is NULL while it is not */
};

struct host_index {
    enum strategy strategy;
    GHashTable *hosts_by_id;
    const struct groups *groups;
    int64_t read_at_ms;
    struct branch *root;
    struct tags tags;
    char *resources[AXES]; /* from AXIS_CUSTOM on: the first few that hosts offered */
    GQueue touched;
    uint64_t last_stamp, steps;
};

/* It borrows the fleet's table of hosts, and its groups. */
struct host_index *host_index_new(enum strategy strategy, GHashTable *hosts_by_id,
                                  const struct groups *groups);

/* After its hosts have been removed. */
void host_index_free(struct host_index *index);

void host_index_add(struct host_index *index, struct host *host);
void host_index_remove(struct host *host);

/* Gives the host a position that no other has. */
void host_index_move(struct host *host, unsigned position);

/* To be called for any change to a host, or to whether it is stale or fenced, before the next
 * question. Its kept room, its groups, `doubted` and `locked_until_ms` need no call. It does
 * nothing for a host that has been removed. */
void host_index_touch(struct host *host);

/* Takes in those changes, and sets the time as of which hosts are judged. */
void host_index_settle(struct host_index *index, int64_t read_at_ms);

/* AXES for a resource that has none. */
enum axis host_index_axis(const struct host_index *index, const char *resource);
