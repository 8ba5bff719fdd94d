/* Asks the controller about live copies that are missing from the work list, and stops those for
 * which the verdict is "stop". Anything else, an error included, leaves them as they are. */
#pragma once

#include "agent/work/worklist.h"

struct inventory {
    struct worklist *list;
    struct tenure_call *call;
    struct event *repeat;
    int64_t term;  /* in which the last one was sent */
    json_t *asked; /* what it listed; NULL if it is to be sent again */
};

void inventory_open(struct inventory *inventory, struct worklist *list);
void inventory_close(struct inventory *inventory);

/* Sends it if it is the term's first, if the set has changed, or if a repeat is due. */
void inventory_review(struct inventory *inventory);
