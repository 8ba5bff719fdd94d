/* The commands of the work list: each is claimed, run once, and answered. */
#pragma once

#include "agent/work/worklist.h"

struct command_runner {
    struct worklist *list;
    GHashTable *running; /* by id */
    GHashTable *seen;    /* ids that need no claim, though the list still has them */
    int upload_claims;
};

void command_runner_open(struct command_runner *runner, struct worklist *list);
void command_runner_close(struct command_runner *runner);

/* Claims what is new in the list, and lets those that wait for a status look again. */
void command_runner_review(struct command_runner *runner);

/* Kills what still runs, and answers it with an error. */
void command_runner_interrupt(struct command_runner *runner);

bool command_runner_is_idle(const struct command_runner *runner);
