/* A connection costs a controller more memory than all else that it keeps for a host, and renewals
 * use theirs for milliseconds in each interval. So the leaser lends it to the heartbeats. Neither
 * side ever waits: one that finds the connection in use dials another. Calls that overlap are a
 * sign of a slow controller, which more handshakes would make slower. So each side then keeps its
 * own connection, until the borrower has made LOAN_CALM_CALLS with no overlap and no silence. But a
 * controller may be too busy for any handshake, so a lender whose dial fails gets its own back.
 *
 * These are only the decisions. A connection is any pointer, and the caller does the locking. */
#pragma once

#include <stdbool.h>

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
};

/* A side begins to call, holding `own` or NULL. Gives the connection to use, or NULL to dial. */
void *loan_begin(struct loan *loan, enum loan_side side, void *own);

/* A side has done. *held is the connection that it used, or NULL if that gave no answer, and is
 * left as what the side now holds. Gives a connection to close, or NULL. */
void *loan_end(struct loan *loan, enum loan_side side, void **held);
