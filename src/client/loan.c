#include "client/loan.h"

#include <stddef.h>

/* The part of the borrower's interval in which renewals fall. A heartbeat has more time to finish
 * than a renewal, which is served first. */
static const double quiet_from = 0.3, quiet_until = 0.8;

static void *take(void **place)
{
    void *connection = *place;
    *place = NULL;
    return connection;
}

void *loan_begin(struct loan *loan, enum loan_side side, void *own, int64_t now_ms)
{
    loan->calling[side] = true;
    if (loan->has_begun && loan->calling[LOAN_LENDER] && loan->calling[LOAN_BORROWER])
        loan->calls_apart = LOAN_CALM_CALLS;
    if (side == LOAN_LENDER) {
        loan->missed = (loan->missed || loan->lent) && !loan->returned;
        loan->lent = false;
        return take(loan->idle ? &loan->idle : &loan->returned);
    }
    loan->beat_ms = now_ms;
    if (loan->returned)
        return take(&loan->returned);
    loan->lent = !own && loan->idle && loan->calls_apart == 0;
    return loan->lent ? take(&loan->idle) : own;
}

void *loan_end(struct loan *loan, enum loan_side side, void **held)
{
    loan->calling[side] = false;
    if (side == LOAN_LENDER) {
        loan->idle = take(held);
        loan->has_begun |= loan->idle != NULL;
        loan->missed &= !loan->idle;
        return NULL;
    }
    bool was_lent = loan->lent;
    loan->lent = false;
    loan->missed &= *held != NULL;
    if (!*held)
        loan->calls_apart = LOAN_CALM_CALLS;
    else if (was_lent)
        loan->idle = take(held);
    else if (loan->missed)
        loan->returned = take(held);
    else if (loan->calls_apart > 0)
        loan->calls_apart--;
    else if (loan->idle)
        return take(held);
    return NULL;
}

double loan_place_renewal(const struct loan *loan, int64_t sent_ms, int64_t interval_ms,
                          double random)
{
    if (!loan->beat_ms)
        return random;
    double after_beat = quiet_from + random * (quiet_until - quiet_from);
    int64_t past_earliest_ms =
        (loan->beat_ms - sent_ms + (int64_t)((after_beat - 0.5) * (double)interval_ms)) %
        interval_ms;
    return (double)past_earliest_ms / (double)interval_ms + (past_earliest_ms < 0);
}
