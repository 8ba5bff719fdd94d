/* Brings the schema up to date when the controller starts. It goes on trying while the database is
 * away or the locks are not to be had, and requests that need the schema are refused meanwhile. */
#pragma once

#include "store/store.h"

/* `error` is NULL once the schema is ready, which the caller is to tell the store. Otherwise it is
 * why the upgrade can never succeed. */
typedef void upgraded_fn(void *caller, const char *error);

struct schema_upgrade *schema_upgrade_start(struct event_base *base, struct store *store,
                                            upgraded_fn *done, void *caller);

/* `done` is not called after this. */
void schema_upgrade_stop(struct schema_upgrade *upgrade);
void schema_upgrade_free(struct schema_upgrade *upgrade);
