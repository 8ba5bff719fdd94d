/* What every host says to one demand, by the database's figures alone. It is what a refusal
 * explains itself with. */
#pragma once

#include "core/host.h"

struct judgement {
    size_t counts[EXCLUSION_COUNT + 1]; /* indexed by enum exclusion */
    struct host *nearest_miss;          /* NULL if no host is excluded */
    double nearest_distance;
    size_t heard_hosts;         /* that have made an offer */
    bool template_is_offered;   /* by any host, eligible or not */
    uint64_t declared_features; /* likewise: a bit for each of the demand's, in order */
};

/* Adds one host to a judgement that began as all zero. */
void judgement_add(struct judgement *judgement, struct host *host, const struct demand *demand,
                   int64_t now_ms);

/* The two halves of that. The first counts so many hosts that answer as this one does. */
void judgement_count(struct judgement *judgement, const struct host *host,
                     const struct demand *demand, enum exclusion exclusion, size_t hosts);
void judgement_note_miss(struct judgement *judgement, struct host *host, double distance);

/* Whether a host at that distance and position would become the nearest miss. */
bool judgement_is_nearer(const struct judgement *judgement, double distance, unsigned position);

void judgement_clear(struct judgement *judgement);

/* The first of the demand's features that none of the judged hosts declares, or NULL. */
const char *judgement_undeclared_feature(const struct judgement *judgement,
                                         const struct demand *demand);
