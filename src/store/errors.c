#include "store/errors.h"

#include <glib.h>

const char *const error_class_names[] = { "outage", "retry", "out_of_resources", "bug" };

/* clang-format off */
#define OUTAGE   ERROR_OUTAGE, REFUSAL_STORE_UNAVAILABLE
#define RETRY    ERROR_RETRY, REFUSAL_ROW_LOCKED
#define BUG      ERROR_BUG, REFUSAL_STATEMENT_FAILED
#define BAD_ITEM ERROR_BUG, REFUSAL_STATEMENT_FAILED, true

/* The first row that matches counts. */
static const struct error_meaning meanings[] = {
    { "08",    OUTAGE },                          /* connection */
    { "57",    OUTAGE },                          /* shutting down, starting up, cancelled */
    { "25P03", OUTAGE },                          /* the server gave up waiting for us */
    { "25P04", OUTAGE },
    { "25006", ERROR_OUTAGE, REFUSAL_READ_ONLY },
    { "28",    ERROR_OUTAGE, REFUSAL_LOGIN_REFUSED },
    { "3D",    ERROR_OUTAGE, REFUSAL_LOGIN_REFUSED },   /* no such database */
    { "58",    ERROR_OUTAGE, REFUSAL_STORE_DAMAGED },   /* I/O */
    { "F0",    ERROR_OUTAGE, REFUSAL_STORE_DAMAGED },   /* its config file */
    { "XX",    ERROR_OUTAGE, REFUSAL_STORE_DAMAGED },   /* corruption, and its own bugs */

    { "40",    RETRY },                           /* deadlock, serialization */
    { "55P03", RETRY },                           /* lock_timeout */
    { "55006", RETRY },                           /* object in use */
    { "72",    RETRY },                           /* snapshot too old */

    { "53100", ERROR_OUT_OF_RESOURCES, REFUSAL_DISK_FULL, true },
    { "53200", ERROR_OUT_OF_RESOURCES, REFUSAL_OUT_OF_MEMORY },
    { "53300", ERROR_OUT_OF_RESOURCES, REFUSAL_TOO_MANY_CONNECTIONS },
    { "53",    ERROR_OUT_OF_RESOURCES, REFUSAL_OUT_OF_RESOURCES },

    /* Our own, from sql/logic/10_controllers.sql. */
    { "TN001", ERROR_RETRY, REFUSAL_OLDER_CONTROLLER, true },
    { "TN003", ERROR_OUTAGE, REFUSAL_TOO_OLD },

    /* Data, constraints, limits, and what a trigger or a function raises. */
    { "09", BAD_ITEM }, { "21", BAD_ITEM }, { "22", BAD_ITEM }, { "23", BAD_ITEM },
    { "27", BAD_ITEM }, { "2F", BAD_ITEM }, { "38", BAD_ITEM }, { "39", BAD_ITEM },
    { "44", BAD_ITEM }, { "54", BAD_ITEM }, { "P0", BAD_ITEM },

    /* Syntax, rights, unsupported features, and objects that are missing or in the wrong state. */
    { "03", BUG }, { "0A", BUG }, { "0B", BUG }, { "0F", BUG }, { "0L", BUG }, { "0P", BUG },
    { "0Z", BUG }, { "10", BUG }, { "20", BUG }, { "24", BUG }, { "25", BUG }, { "26", BUG },
    { "2B", BUG }, { "2D", BUG }, { "34", BUG }, { "3B", BUG }, { "3F", BUG }, { "42", BUG },
    { "55", BUG }, { "HV", BUG },
};

static const struct error_meaning silence = { "", OUTAGE }, unheard_of = { "", BUG };
/* clang-format on */

const struct error_meaning *error_meaning(const char *sqlstate)
{
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (g_str_has_prefix(sqlstate, meanings[i].sqlstate))
            return &meanings[i];
    return *sqlstate ? &unheard_of : &silence;
}
