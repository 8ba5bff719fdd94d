/* Brings news of the lease to the event loop. libtenure renews the lease on a thread of its own
 * and calls back on that thread, where the agent's data must not be touched. So the callbacks
 * here only log, set a flag, and make a descriptor readable, which the loop watches. */
#pragma once

#include <stdatomic.h>
#include <tenure/tenure.h>

struct lease_events {
    int fd; /* readable after each renewal, granted or not */
    atomic_bool ask_afresh;
    struct rotation *rotation;

    /* The leaser's thread's own. */
    unsigned fault; /* a hash of the last one logged */
    int64_t fault_at_ms;
};

/* Sets the callbacks in the options. The news must outlast the leaser that is made from them. */
void lease_events_open(struct lease_events *news, struct tenure_leaser_options *options,
                       struct rotation *rotation);
void lease_events_close(struct lease_events *news);

/* Empties fd. True if a renewal has failed or the lease has been regained since the last call, so
 * that the work list must be asked for afresh. */
bool lease_events_take(struct lease_events *news);
