/* Every decision of the leaser. No I/O: the time and a random number in [0, 1) are arguments. */
#pragma once

#include <tenure/leaser.h>

struct holding {
    struct tenure_lease lease; /* its may_act is not kept up: see holding_may_act */
    int64_t deadline_ms;       /* acting is allowed before this */
    const char *cause;         /* why not from then on */
    int64_t named;             /* the generation for the next request to name; 0 for none */
    int64_t announced_term;    /* the term in which the caller was told that it may act; or 0 */
    int64_t started_ms;
    int64_t attempt_ms; /* when the attempt under way was sent, or else when the next is due */
    bool attempting, stopped;
    int failures; /* in a row */
};

/* What the caller has yet to be told, in this order. */
struct holding_news {
    const char *fenced; /* the cause, or NULL */
    bool regained;
};

struct holding holding_start(int64_t now_ms);

bool holding_may_act(const struct holding *holding, int64_t now_ms);

/* If an attempt is due, notes it as sent now and gives the time that it may take. Otherwise 0.
 * Each attempt is followed by one holding_granted or holding_failed. */
int64_t holding_attempt(struct holding *holding, int64_t now_ms);

/* Reads the grant's term, generation, ttl_ms and interval_ms. */
void holding_granted(struct holding *holding, const struct tenure_lease *grant, int64_t now_ms,
                     double random);

/* code is the controller's, or "" for no answer. */
void holding_failed(struct holding *holding, const char *code, int64_t now_ms, double random);

void holding_note_generation(struct holding *holding, int64_t term, int64_t generation);

/* Gives each piece of news once. */
struct holding_news holding_take_news(struct holding *holding, int64_t now_ms);

/* The next moment at which there is an attempt to make or news to take; INT64_MAX for none. */
int64_t holding_due_ms(const struct holding *holding);
