/* The load generator's options, and the loads that it can make. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "connection.h"

struct options {
    int connections;
    int hosts;       /* named host-0 and up */
    int polls;       /* how many of them hold a work poll, each on a connection of its own */
    gboolean agents; /* instead, each behaves as tenure-agent does: see agent.h */
    int first;       /* the number of a fleet's first host */
    int creates;     /* a second, by a client beside a fleet */
    int inventories,
        copies; /* how many hosts report unknown copies when told to, and how many each */
    double seconds;
    int count;
    int warm_up; /* requests that a flood sends before it starts to count */
    char *path, *body;
    GPtrArray *lines; /* of the file that was given; NULL without one */
    int expect;
    char *code; /* with expect, the error code that makes a reply a good one; may be NULL */
};

/* What a flood sends for a host, and what it keeps of the reply. */
struct workload {
    /* version is what accept last gave for this host, 0 at first. Fills path and body, which
     * arrive empty, and may change the request's method and media type. */
    void (*compose)(const struct options *options, int host, int64_t version, GString *path,
                    GString *body, struct request *request);
    /* The host's new version, or -1 if the reply is an error. */
    int64_t (*accept)(const struct options *options, const struct reply *reply);
};

extern const struct workload renew_workload, post_workload, get_workload, kubelet_workload,
    script_workload;

/* Keeps one request under way on each connection, never two for a host, until the seconds have
 * passed or the count has been sent. Prints one report. */
void flood_run(const struct target *target, const struct options *options,
               const struct workload *workload);

/* Simulates hosts until standard input ends. Prints a report once all have joined, and another for
 * each byte of input, covering the time since the last. After a '!' every host calls at once, and
 * after an 'i' the inventories begin. The report for a '.' waits until the first inventories, and
 * then all calls that are due, have succeeded, so that it leaves out no stall. It gives each of the
 * two 30 s, and counts what is left as `inventories_owed` and `unanswered`. A '0' starts the
 * totals since joining afresh. */
void fleet_run(const struct target *target, const struct options *options);
