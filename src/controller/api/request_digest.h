/* Tells a create that is repeated from a different one under the same id. The digest is stored with
 * the sandbox, and compared with that of a request which may reach a later release. So a request
 * must have the same digest in every release, whatever fields have been added since. */
#pragma once

#include "controller/api/fields.h"

/* A new JSON string, from the checked fields of a request. A field that only says what would be
 * assumed is left out, as is anything that is not in the table. */
json_t *request_digest(const struct field *table, json_t *fields);
