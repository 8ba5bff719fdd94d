/* Says why a request would or would not be placed. All of it is from a snapshot that has just been
 * read. */
#pragma once

#include "controller/api/request.h"
#include "controller/placement/placer.h"

/* Finishes the request with 503 no_eligible_host. */
void reply_with_no_host(struct request *request, const struct no_host *no_host);

/* Where a sandbox that this request makes would be counted. */
const char *project_of_new(const struct request *request);

/* Answers a request with dry_run. */
void answer_dry_run(struct request *request);
