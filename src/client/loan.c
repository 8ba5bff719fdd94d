#include "client/loan.h"

#include <stddef.h>

static void *take(void **place)
{
    void *connection = *place;
    *place = NULL;
    return connection;
}

void *loan_begin(struct loan *loan, enum loan_side side, void *own)
{
    loan->calling[side] = true;
    if (loan->has_begun && loan->calling[LOAN_LENDER] && loan->calling[LOAN_BORROWER])
        loan->calls_apart = LOAN_CALM_CALLS;
    if (side == LOAN_LENDER) {
        loan->missed = (loan->missed || loan->lent) && !loan->returned;
        loan->lent = false;
        return take(loan->idle ? &loan->idle : &loan->returned);
    }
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
