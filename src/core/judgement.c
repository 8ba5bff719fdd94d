#include "core/judgement.h"

/* A judgement has a bit for each feature, and fields imply a few beyond those that were named. */
G_STATIC_ASSERT(DEMAND_FEATURES_MAX <= 64 / 2);

void judgement_count(struct judgement *judgement, const struct host *host,
                     const struct demand *demand, enum exclusion exclusion, size_t hosts)
{
    judgement->counts[exclusion] += hosts;
    judgement->heard_hosts += host->heartbeat_at_ms ? hosts : 0;
    if (demand->template && !judgement->template_is_offered)
        judgement->template_is_offered = host_has_artifact(host, demand->template) ||
                                         host_template_fault(host, demand->template);
    for (unsigned i = 0; demand->features && demand->features[i]; i++)
        judgement->declared_features |= (uint64_t)host_has_feature(host, demand->features[i]) << i;
}

bool judgement_is_nearer(const struct judgement *judgement, double distance, unsigned position)
{
    return !judgement->nearest_miss || distance < judgement->nearest_distance ||
           (distance == judgement->nearest_distance &&
            position < judgement->nearest_miss->position);
}

void judgement_note_miss(struct judgement *judgement, struct host *host, double distance)
{
    if (!judgement_is_nearer(judgement, distance, host->position))
        return;
    judgement_clear(judgement);
    judgement->nearest_distance = distance;
    judgement->nearest_miss = host_ref(host);
}

void judgement_add(struct judgement *judgement, struct host *host, const struct demand *demand,
                   int64_t now_ms)
{
    enum exclusion exclusion = host_exclusion(host, demand, now_ms);
    judgement_count(judgement, host, demand, exclusion, 1);
    if (exclusion != ELIGIBLE)
        judgement_note_miss(judgement, host, host_distance(host, demand, now_ms));
}

void judgement_clear(struct judgement *judgement)
{
    g_clear_pointer(&judgement->nearest_miss, host_unref);
}

const char *judgement_undeclared_feature(const struct judgement *judgement,
                                         const struct demand *demand)
{
    for (unsigned i = 0; demand->features && demand->features[i]; i++)
        if (!(judgement->declared_features >> i & 1))
            return demand->features[i];
    return NULL;
}
