/* The schema that is built into this program: the migrations, which make tables and are applied
 * once each, and the logic, which is installed whole whenever it is newer than the database's. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "store/refusal.h"

int schema_logic_version(void);

/* The item for OP_UPGRADE. A rehearsal leaves the database as it was. */
json_t *schema_offer(bool rehearse);

enum { SCHEMA_NO_RETRY = -1 };

/* How long to wait after an upgrade that was refused, or SCHEMA_NO_RETRY if no other try can
 * succeed. */
int64_t schema_retry_pause_ms(enum refusal refusal, int64_t attempt_ms);
