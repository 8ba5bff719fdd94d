/* What each of the database's errors means to us. PostgreSQL names an error by a five-character
 * SQLSTATE, whose first two characters are its class. One table gives every class a meaning, and
 * from that follow what the store does next, what is counted, and what the caller is told. */
#pragma once

#include <stdbool.h>

#include "store/refusal.h"

enum error_class {
    ERROR_OUTAGE,           /* the database is not there for us; it may come back */
    ERROR_RETRY,            /* another transaction was in the way */
    ERROR_OUT_OF_RESOURCES, /* it is there, but some work does not fit */
    ERROR_BUG,              /* our statement is wrong, or the schema is not as we made it */
    ERROR_CLASS_COUNT,
};

extern const char *const error_class_names[ERROR_CLASS_COUNT];

struct error_meaning {
    const char *sqlstate; /* a whole one, or a class */
    enum error_class class;
    enum refusal refusal;
    bool
        one_item; /* a single item may be the cause, so the rest of its batch deserve another try */
};

/* Never NULL. An empty SQLSTATE, as when no server answered, is an outage. */
const struct error_meaning *error_meaning(const char *sqlstate);
