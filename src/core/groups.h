/* Where the members of each group are, and whether a demand's `spread` lets it join them on a host.
 * The database checks each placement again by the same rule (is_apart, in sql/logic/14_groups.sql),
 * and a test holds the two together.
 *
 * A host's place is its id, its region or its value of a label, whichever the spread names. Judging
 * a host takes constant time, after one walk over the group's hosts for each change. */
#pragma once

#include "core/demand.h"
#include "core/traits.h"

/* A host as groups see it. It is part of the host, from which it borrows the first two. */
struct site {
    char *id;
    const struct traits *traits;
    struct groups *groups; /* its fleet's */
    GSList *presences;     /* one for each group that a read has shown there */
};

struct groups *groups_new(void);
struct groups *groups_ref(struct groups *groups);
void groups_unref(struct groups *groups);

/* A read replaces a host's members by clearing them, and adding those of each group. A group is
 * named "project/group". */
void site_clear_members(struct site *site);
void site_add_members(struct site *site, const char *group, int count);

/* After a change to the host's region or labels. */
void site_set_traits(struct site *site, const struct traits *traits);

/* A placement that the snapshot may not show yet: 1 when it begins, and -1 when it is over. */
void site_add_pending_member(struct site *site, const char *group, int count);

/* NULL if the host lacks that region or label. */
const char *site_place(const struct site *site, const char *spread);

/* Whether the demand, which has a spread, may be on the host. */
bool site_is_apart(const struct site *site, const struct demand *demand, bool with_pending);

/* Calls back for each host on which the group has a member, placed or pending. */
void group_each_site(const struct groups *groups, const char *name,
                     void (*visit)(const struct site *site, void *context), void *context);

/* Differs from its last value if a member may have come, gone or changed its place. */
uint64_t group_version(const struct groups *groups, const char *group);
