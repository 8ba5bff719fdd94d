/* Takes each copy's next step, as plan.h decides it, and moves its deadline. */
#pragma once

#include "agent/work/worklist.h"

struct reconciler {
    struct worklist *list;
    GHashTable *templates;
    GQueue reports; /* under way */
    struct event *retry;
};

void reconciler_open(struct reconciler *reconciler, struct worklist *list, GHashTable *templates);
void reconciler_close(struct reconciler *reconciler);

/* Does nothing unless the work list is current. */
void reconcile(struct reconciler *reconciler);
