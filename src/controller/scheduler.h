/* Finds a host for a request and commits the placement. A "yes" may come from the snapshot, since
 * the database rechecks it; a "no" comes only from a read begun after the request arrived. */
#pragma once

#include "controller/request.h"

/* `status` is 201, or 200 for a repeated request. */
typedef void placed_fn(struct request *request, int status, const char *document);

/* Calls `placed`, or finishes the request with the reason why not. An awaited sandbox moves on from
 * a host that does not claim it. */
void schedule_request(struct request *request, bool awaited, placed_fn *placed);
