/* Every decision of the leaser: when to ask for the lease, how long to wait, and until when the
 * host may act. That deadline is counted from when a renewal was sent, not answered, so it comes
 * before the controller's. There is no I/O here: the time and a random number in [0, 1) are
 * arguments, so tests and simulations run the real rules on a clock of their own. */
#pragma once

#include <tenure/leaser.h>

struct lease_tracker {
    struct tenure_lease lease;  /* its may_act is not kept up: see lease_tracker_may_act */
    int64_t deadline_ms;        /* acting is allowed before this */
    const char *cause;          /* why not from then on */
    int64_t generation_to_send; /* the generation for the next request to name; 0 for none */
    int64_t announced_term;     /* the term in which the caller was told that it may act; or 0 */
    int64_t started_ms;
    int64_t attempt_ms; /* when the attempt under way was sent, or else when the next is due */
    bool attempting, stopped;
    int failures; /* in a row */
};

/* What the caller has yet to be told, in this order. */
struct lease_tracker_news {
    const char *fenced; /* the cause, or NULL */
    bool regained;
};

struct lease_tracker lease_tracker_start(int64_t now_ms);

bool lease_tracker_may_act(const struct lease_tracker *tracker, int64_t now_ms);

/* If an attempt is due, notes it as sent now and gives the time that it may take. Otherwise 0.
 * Each attempt is followed by one lease_tracker_granted or lease_tracker_failed. */
int64_t lease_tracker_attempt(struct lease_tracker *tracker, int64_t now_ms);

/* Reads the grant's term, generation, ttl_ms and interval_ms. */
void lease_tracker_granted(struct lease_tracker *tracker, const struct tenure_lease *grant,
                           int64_t now_ms, double random);

/* code is the controller's, or "" for no answer. */
void lease_tracker_failed(struct lease_tracker *tracker, const char *code, int64_t now_ms,
                          double random);

void lease_tracker_note_generation(struct lease_tracker *tracker, int64_t term, int64_t generation);

/* Gives each piece of news once. */
struct lease_tracker_news lease_tracker_take_news(struct lease_tracker *tracker, int64_t now_ms);

/* The next moment at which there is an attempt to make or news to take; INT64_MAX for none. */
int64_t lease_tracker_due_ms(const struct lease_tracker *tracker);
