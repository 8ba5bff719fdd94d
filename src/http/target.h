/* A request's path and query. They are split before they are decoded, so that %2F and %26 stay
 * inside their parts. */
#pragma once

#include <jansson.h>

struct target {
    char **path;   /* as call_path describes */
    json_t *query; /* as call_query describes */
};

/* Gives NULL, or what is wrong with text, for the caller to g_free. Clear the target either way. */
char *target_parse(const char *text, struct target *target);

void target_clear(struct target *target);
