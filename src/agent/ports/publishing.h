/* The agent's part in published ports. It gives a copy its endpoints before the claim, and keeps a
 * tenure-ports beside each running copy that has some. That process does the listening, and says
 * whether the copy accepts connections, which goes into the copy's facts. None of this needs a
 * lease: it starts and stops no workload. */
#pragma once

#include "agent/copies/copy.h"
#include "agent/ports/port_pool.h"

struct publishing {
    struct copies *copies;
    const char *address; /* NULL if this host publishes nothing new */
    struct port_pool pool;
    GHashTable *publishers; /* by their copies' names */
};

void publishing_open(struct publishing *publishing, struct copies *copies);

/* Leaves each tenure-ports running. */
void publishing_close(struct publishing *publishing);

/* Sets copy->endpoints for the ports that its sandbox asks for, if any. */
bool publishing_assign(struct publishing *publishing, struct copy *copy, GError **error);

void publishing_review(struct publishing *publishing);

/* Adds the feature `ports`, and as the resource published_ports all that are free or that the
 * controller counts as reserved. */
void publishing_offer(struct publishing *publishing, json_t *offer);
