/* Where the members of each group are, and whether a demand's `spread` lets it join them on a host.
 * The database checks each placement again by the same rule (is_apart, in sql/logic/14_groups.sql),
 * and a test holds the two together.
 *
 * A host's place is its id, its region or its value of a label, whichever the spread names. Judging
 * a host takes constant time, after one walk over the group's hosts for each change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct demand;
struct host;

struct groups *groups_new(void);
struct groups *groups_ref(struct groups *groups);
void groups_unref(struct groups *groups);

/* A read replaces a host's members by clearing them, and adding those of each group. A group is
 * named "project/group". */
void host_clear_members(struct host *host);
void host_add_members(struct host *host, const char *group, int count);

/* After a change to the host's region or labels. */
void host_note_new_place(struct host *host);

/* A placement that the snapshot may not show yet: 1 when it begins, and -1 when it is over. */
void host_add_pending_member(struct host *host, const char *group, int count);

/* NULL if the host lacks that region or label. */
const char *host_place(const struct host *host, const char *spread);

/* Whether the demand, which has a spread, may be on the host. */
bool host_is_apart(const struct host *host, const struct demand *demand, bool with_pending);

/* Differs from its last value if a member may have come, gone or changed its place. */
uint64_t group_version(const struct groups *groups, const char *group);
