/* The commands of the work list: each is claimed, run once, and answered. */
#pragma once

#include "agent/work/worklist.h"

struct commands {
    struct worklist *list;
    GHashTable *running; /* by id */
    GHashTable *seen;    /* ids that need no claim, though the list still has them */
    int bulky_claims;
};

void commands_open(struct commands *commands, struct worklist *list);
void commands_close(struct commands *commands);

/* Claims what is new in the list, and lets those that wait for a status look again. */
void commands_review(struct commands *commands);

/* Kills what still runs, and answers it with an error. */
void commands_interrupt(struct commands *commands);

bool commands_are_idle(const struct commands *commands);
