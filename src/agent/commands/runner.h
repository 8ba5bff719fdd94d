/* A command is an exec, a file transfer, a request for logs, a pause, a resume or the confirmation
 * of a new lifetime, which a client has sent to the controller for a sandbox on this host. The
 * runner takes each one in the work list through three stages: claim it, so that it runs at most
 * once; send its output in numbered pieces; and send its result. What each kind does in between is
 * in execution.h. A stream needs only the first, unless it cannot connect. */
#pragma once

#include "agent/streams/host_stream.h"
#include "agent/work/worklist.h"

struct command_runner {
    struct worklist *list;
    GHashTable *running; /* by id */
    GHashTable *seen;    /* ids that need no claim, though the list still has them */
    int upload_claims;
    bool holds_back; /* claims nothing, and leaves what is new to the next agent */
    struct host_streams streams;
};

void command_runner_open(struct command_runner *runner, struct worklist *list);
void command_runner_close(struct command_runner *runner);

/* Claims what is new in the list, and moves every running command on. A pause or a resume may have
 * been waiting for its sandbox's new status to be reported. */
void command_runner_review(struct command_runner *runner);

/* Kills what still runs, and answers it with an error. */
void command_runner_interrupt(struct command_runner *runner);

bool command_runner_is_idle(const struct command_runner *runner);
