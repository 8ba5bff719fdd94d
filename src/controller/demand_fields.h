/* From JSON to the demand that src/core judges hosts against. */
#pragma once

#include <jansson.h>

#include "core/fleet.h"

/* What a request, or a row with the same fields, asks of a host. Sizes that it leaves out come from
 * the fleet's templates. */
struct demand *demand_from_fields(const struct fleet *fleet, json_t *fields);
