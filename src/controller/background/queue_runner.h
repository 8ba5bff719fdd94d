/* Acts on the queue after every read of the fleet: fails what has waited too long, and runs a pass.
 * While anything waits, it has the fleet read as soon as room may have been freed. Every controller
 * does this, and the statements see to it that only one succeeds with each sandbox. */
#pragma once

#include "controller/background/changes.h"
#include "controller/placement/placer.h"

struct queue_runner_needs {
    struct store *store;
    struct queue *queue;
    struct fleet_reader *reader;
    struct placer *placer;
    struct changes *changes;
    const struct timing *timing;
    struct counters *counters;
};

struct queue_runner *queue_runner_start(struct event_base *base, struct queue_runner_needs needs);

/* Nothing further is begun. */
void queue_runner_stop(struct queue_runner *runner);
void queue_runner_free(struct queue_runner *runner);
