/* The ids of hosts, sandboxes, templates and tokens. */
#pragma once

#include <stdbool.h>

enum { ID_MAX_BYTES = 128 };

#define ID_RULE \
    "up to 128 letters, digits, dots, dashes and underscores, starting with a letter or digit"

/* False for NULL. An id is safe in a path or a URL. */
bool is_id(const char *text);
