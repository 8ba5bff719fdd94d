/* From the fields of a create to the demand that src/core judges hosts against. */
#pragma once

#include <jansson.h>

#include "core/demand.h"

/* Also reads demand_document() of a stored sandbox, which has the same fields. */
struct demand *demand_from_fields(json_t *fields);

/* The same, from their text. */
struct demand *demand_from_text(const char *text);

/* What is wrong with a request's `spread`, or NULL. */
const char *spread_objection(json_t *fields);
