/* What became of an item that was submitted to the store. */
#pragma once

#include <stdbool.h>

#include "store/refusal.h"

/* Only the server's own error, before the commit, proves that a write was not applied. If the
 * connection is lost or runs out of time, the write may have committed, or may commit yet. */
enum outcome { OUTCOME_APPLIED, OUTCOME_NOT_APPLIED, OUTCOME_UNKNOWN };

/* Its strings last until the callback returns. */
struct answer {
    enum outcome outcome;
    enum refusal refusal; /* REFUSAL_NONE if it was applied */
    bool from_store;      /* the refusal is one of the store's own, and says nothing of the item */
    const char *document; /* JSON, or NULL */
    const char *error;    /* the server's or libpq's own words, or NULL */
    const struct transaction *transaction; /* for src/store alone */
};

typedef void answered_fn(void *caller, const struct answer *answer);
