/* Takes a call to its handler: finds the route, admits the caller, checks the fields, and adds to
 * them who is asking. */
#pragma once

#include "http/call.h"

/* The HTTP server's callback. Its context is the struct services. */
void dispatch(struct call *call, void *context);
