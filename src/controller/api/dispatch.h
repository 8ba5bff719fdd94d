/* Takes a call to its handler: finds the route, admits the caller, checks the fields, and adds to
 * them who is asking. */
#pragma once

#include "controller/api/request.h"

/* The HTTP server's callback. Its context is the struct services. */
void dispatch(struct call *call, void *context);

/* The rest of the way, for a request that is through the turnstile. */
void dispatch_admitted(struct request *request);

/* Fits http_options. */
bool dispatch_streams_body(const char *method, char *const *path);
