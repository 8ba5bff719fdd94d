/* Makes this host agree with its work list. For each listed copy it takes the step that
 * copies/plan.h chooses: claim it, start it, stop it, or report its status. It also passes each
 * renewal on to the copy's shim as a later deadline. The lease is checked again before each
 * copy, so a host that is fenced halfway through goes no further. */
#pragma once

#include "agent/ports/publishing.h"
#include "agent/work/worklist.h"

struct reconciler {
    struct worklist *list;
    GHashTable *templates;
    struct publishing *publishing;
    GQueue reports; /* under way */
    struct event *retry;
};

void reconciler_open(struct reconciler *reconciler, struct worklist *list, GHashTable *templates,
                     struct publishing *publishing);
void reconciler_close(struct reconciler *reconciler);

/* Does nothing unless the work list is current. */
void reconcile(struct reconciler *reconciler);
