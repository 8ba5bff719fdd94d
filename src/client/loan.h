/* A connection costs a controller more memory than all else that it keeps for a host, and renewals
 * use theirs for milliseconds in each interval. So the leaser lends it to the heartbeats, and
 * renews in the quiet between them. Neither side ever waits: one that still finds the connection in
 * use dials another. Calls that overlap are a sign of a slow controller, which more handshakes
 * would make slower. So each side then keeps its own connection, until the borrower has made
 * LOAN_CALM_CALLS with no overlap and no silence. But a controller may be too busy for any
 * handshake, so a lender whose dial fails gets its own back.
 *
 * These are only the decisions. A connection is any pointer, and the caller does the locking. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LOAN_CALM_CALLS = 6 };

enum loan_side { LOAN_LENDER, LOAN_BORROWER };

/* Starts as all zero. */
struct loan {
    void *idle;     /* the lender's connection, while neither side is using it */
    void *returned; /* the one that it missed, between calls: for whichever side next has none */
    bool calling[LOAN_BORROWER + 1];
    bool lent;       /* and the lender has not missed it */
    bool missed;     /* it has, and has had no other since */
    bool has_begun;  /* the lender has had an answer; the first calls of all always overlap */
    int calls_apart; /* that the borrower must make before it borrows again */
    int64_t beat_ms; /* when the borrower last began to call; 0 if it never has */
};

/* A side begins to call, holding `own` or NULL. Gives the connection to use, or NULL to dial. */
void *loan_begin(struct loan *loan, enum loan_side side, void *own, int64_t now_ms);

/* A side has done. *held is the connection that it used, or NULL if that gave no answer, and is
 * left as what the side now holds. Gives a connection to close, or NULL. */
void *loan_end(struct loan *loan, enum loan_side side, void **held);

/* The next renewal is due (0.5 + x) intervals after the last was sent. Gives x, from 0 to 1 as
 * `random` is, so that it falls well clear of a borrower that calls once an interval. */
double loan_place_renewal(const struct loan *loan, int64_t sent_ms, int64_t interval_ms,
                          double random);
