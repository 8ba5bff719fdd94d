/* A demand in the tree's terms: the marks that a host must and must not have, and an amount along
 * each axis. It is valid until the index next changes. */
#pragma once

#include "core/index/host_index.h"

struct query {
    struct host_index *index;
    const struct demand *demand;
    uint64_t needed, shunned;
    uint64_t telling;          /* those, and all other marks that can change a host's answer */
    GSList *unmarked;          /* the tags that can change it too, and have no mark */
    const struct tag *rarest;  /* of those, among the ones that are needed; or NULL */
    bool is_impossible;        /* no host has a needed tag, or all have a shunned one */
    struct host *present_host; /* is exempt from the spread, whatever its marks; may be NULL */
    int64_t size[AXES];
};

/* It settles the index too. */
struct query query_new(struct host_index *index, const struct demand *demand);
void query_clear(struct query *query);

/* Whether these amounts, from a branch's bounds, are too small along some axis. */
static inline bool query_exceeds(const struct query *query, const int32_t most[AXES])
{
    bool exceeds = false;
    for (int axis = 0; axis < AXES; axis++)
        exceeds |= most[axis] < MIN(query->size[axis], AXIS_MAX);
    return exceeds;
}
