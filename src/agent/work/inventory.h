/* Deals with copies that run here but are missing from the work list. Such a copy may have been
 * replaced elsewhere, or a restored database may simply have forgotten it, and only the
 * controller can tell which. So the agent sends it a list of them, the inventory, and stops a
 * copy only on the verdict "stop". Anything else, an error included, leaves the copy as it is. */
#pragma once

#include "agent/work/describer.h"

struct inventory {
    struct worklist *list;
    struct tenure_call *call;
    struct event *repeat;
    int64_t term;  /* in which the last one was sent */
    json_t *asked; /* what it listed; NULL if it is to be sent again */
    struct describer describer;
};

void inventory_open(struct inventory *inventory, struct worklist *list);
void inventory_close(struct inventory *inventory);

/* Sends it if it is the term's first, if the set has changed, or if a repeat is due. */
void inventory_review(struct inventory *inventory);
