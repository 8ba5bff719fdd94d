/* Why a sandbox cannot be placed, and the same in words. */
#pragma once

#include <jansson.h>

#include "core/queue.h"

/* Why no host would do, as of the read. */
struct no_host {
    size_t counts[EXCLUSION_COUNT + 1];
    size_t hosts;
    enum exclusion nearest; /* ELIGIBLE if no host is excluded */
    char *nearest_id, *nearest_detail;

    /* Set if there are hosts and none of them has the template, so that waiting will not help. */
    char *unknown_template, *similar_template;
    char *unknown_feature, *similar_feature; /* likewise */
};

void no_host_explain(struct no_host *no_host, const struct fleet *fleet,
                     const struct demand *demand, const struct judgement *judgement);
void no_host_clear(struct no_host *no_host);

json_t *nearest_miss_document(const struct no_host *no_host);

/* An object with a count for each reason. */
json_t *excluded_document(const size_t counts[EXCLUSION_COUNT]);

/* The bodies of the errors no_eligible_host and quota_exceeded. */
json_t *no_host_document(const struct no_host *no_host);
json_t *excess_document(const struct project *project, struct excess excess);

/* Whichever of those two a sandbox that is waiting would get now. */
json_t *waiting_document(struct fleet *fleet, const struct queue_entry *waiter);
