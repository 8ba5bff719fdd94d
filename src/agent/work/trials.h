/* Finds out whether this host can start things, by starting them. A trial is a copy of the agent's
 * own making, which goes through a real shim like any other, on the event loop, and is stopped as
 * soon as it runs. It takes nothing from any request, so its failure is the host's own.
 *
 * The driver is tried at start, after a start that failed by the host's fault, and now and then. A
 * template that needs a root or a private network is tried when it is new, and after such a start.
 * One with hooks is tried only if it sets trial-mb, and only after its start hook has failed for a
 * sandbox, whose report waits for the outcome. Whatever fails is tried again until it works. */
#pragma once

#include "agent/copies/copy.h"

struct trials {
    struct copies *sandboxes;
    struct copies own;
    GHashTable *subjects;            /* by template; the driver's name is "" */
    int64_t first_token, last_token; /* of this agent's trials */
};

void trials_open(struct trials *trials, struct copies *sandboxes);
void trials_close(struct trials *trials);

/* Begins the trials that are due, and settles the blame of copies that waited for one. True if a
 * fault has come or gone. */
bool trials_review(struct trials *trials, GHashTable *templates);

/* Call once a second. */
void trials_tidy(struct trials *trials);

/* Why that template cannot start, or with NULL why the driver cannot. NULL if it can. */
const char *trials_fault(const struct trials *trials, const char *template_name);
