/* One project as last read from the database: its quota, and what it uses. The database checks each
 * placement again by the same rule (sql/logic/44_quotas.sql), and a test holds the two together. */
#pragma once

#include "core/totals.h"

#define DEFAULT_PROJECT "default"

enum { NO_LIMIT = -1 };

/* In its amounts, net_slots counts sandboxes, since each takes one. */
struct project {
    char *name;
    double share;
    struct amounts limits; /* a custom resource that it does not name has none */
    struct amounts used;
    struct amounts pending; /* taken by placements that `used` may not show yet */
    struct amounts kept;    /* for its first queued sandbox, which waits for a host */
    int64_t queued, queued_limit;
    char *kept_on; /* the host on which all controllers keep room for it; or NULL */
};

/* With no limits, and a share of 1. */
struct project *project_new(const char *name);
void project_free(void *project);

/* Back to how project_new made it, but for what is pending or kept. */
void project_reset(struct project *project);

void project_limit_custom(struct project *project, const char *name, int64_t milli);

/* A limit that a request would go over; its name is NULL if there is none. */
struct excess {
    const char *name;
    int64_t limit, used, needed;
    int64_t unit; /* of those three, to one of what the API counts */
    int64_t kept;
};

struct excess project_excess(const struct project *project, const struct amounts *size);

/* Whether it is within its limits even after the placements that are pending. */
bool project_has_room(const struct project *project, const struct amounts *size);

/* The largest part of any of the fleet's resources that it holds, over its share. */
double project_load(const struct project *project, const struct totals *fleet_total);
