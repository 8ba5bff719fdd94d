/* Every route is one row: who may call it, the fields that it takes, its handler, and the operation
 * that the handler submits. Tests hold docs/openapi.yaml and docs/api.md against this table. */
#pragma once

#include "controller/api/request.h"

/* Ends with a NULL method. */
extern const struct route routes[];
