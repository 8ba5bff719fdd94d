/* A request's body as JSON. jansson parses it; this adds the limits and says where a fault is. */
#pragma once

#include <jansson.h>
#include <stddef.h>

/* A new object; a blank body is {} and a BOM is skipped. Otherwise NULL, with the cause and the
 * field in *problem, for the caller to g_free. That text may quote invalid UTF-8. */
json_t *body_parse(const char *text, size_t size, char **problem);
