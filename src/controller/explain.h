/* Says why a request would or would not be placed. All of it is from a snapshot that has just been
 * read. */
#pragma once

#include "controller/request.h"

/* A refusal, kept apart from the snapshot so that it can be sent later. */
struct no_host {
    json_t *body;
    enum exclusion nearest; /* ELIGIBLE if there is no host at all */
};

void no_host_explain(struct no_host *no_host, struct fleet *fleet, struct demand *demand);
void no_host_reply(const struct no_host *no_host, struct request *request);
void no_host_clear(struct no_host *no_host);

/* Answers a request with dry_run. */
void answer_dry_run(struct request *request);

/* An object with a count for each reason. */
json_t *excluded_document(const size_t counts[EXCLUSION_COUNT]);
