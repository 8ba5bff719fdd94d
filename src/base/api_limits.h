/* The limits of the API that the command line must know too. docs/limits.md has the rest. */
#pragma once

enum {
    PAGE_MAX = 1000,                 /* items in one page of a listing */
    REFUSED_HOSTS_MAX = 256,         /* that are listed, for all controllers together */
    EXEC_TIMEOUT_MAX_SECONDS = 3600, /* of an exec by plain HTTP */
};
