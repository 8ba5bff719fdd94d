/* The first few hosts by some measure, out of any number. It keeps at most twice as many as it is
 * asked for, so the fleet is never sorted whole. */
#pragma once

#include "core/host.h"

/* Lower comes first: by `rank`, and then by `tie`. */
struct shortlisted {
    struct host *host;
    double rank, tie;
    unsigned long order; /* in which it was offered */
};

struct shortlist {
    GArray *entries; /* of struct shortlisted */
    size_t limit, offered;
    bool by_id; /* otherwise, equals stay in the order in which they were offered */
    bool is_cut;
};

struct shortlist shortlist_new(size_t limit, bool by_id);
void shortlist_offer(struct shortlist *list, struct host *host, double rank, double tie);

/* Leaves `entries` in order, and no longer than the limit. */
void shortlist_finish(struct shortlist *list);
void shortlist_clear(struct shortlist *list);
