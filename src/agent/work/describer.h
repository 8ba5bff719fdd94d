/* Tells the controller what an orphan was created as, and when it started, so that an adoption can
 * restore that. It does so only when a verdict asks, and for one copy at a time, so an inventory
 * stays small however large the requests are. What fails is asked for again with the next verdict.
 */
#pragma once

#include "agent/copies/shim_call.h"
#include "agent/work/worklist.h"

struct describer {
    struct worklist *list;
    GQueue asked;    /* the verdicts that it has yet to answer */
    json_t *current; /* the one that it is answering */
    bool is_bare;    /* the controller would not take this one's request, so it goes without */

    /* First the shim writes the request's variables to a file in memory, if there are any. */
    struct shim_call *recall;
    struct event *recalled;
    int env_file;

    struct tenure_call *call;
};

/* Goes through those of the verdicts that ask for it, in place of any earlier ones. */
void describer_take(struct describer *describer, const json_t *verdicts);

void describer_close(struct describer *describer);
