/* The schema that is built into this program: the migrations, which make tables and are applied
 * once each, and the logic, which is installed whole whenever it is newer than the database's. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

int schema_logic_version(void);

/* The item for OP_UPGRADE. A rehearsal leaves the database as it was. */
json_t *schema_offer(bool rehearse);

/* How long to wait after an attempt that gave way. It may have held other controllers up for as
 * long as it took, so they get several times that to themselves. */
int64_t schema_pause_ms(int64_t attempt_ms);
