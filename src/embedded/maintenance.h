/* Work on the embedded database while no controller is using it. Each function takes the data
 * directory as a controller would, runs the server for as long as it needs to, and keeps the old
 * data. If it fails, the database is as it was, and *error says why. The caller frees either string
 * with g_free. */
#pragma once

#include <stdbool.h>

/* Replaces the database with a dump in pg_dump's custom format, and puts the brake on hold. Makes
 * the cluster if there is none. Otherwise *kept is the name that the old database has now. */
bool embedded_restore(const char *data_dir, const char *dump_path, char **kept, char **error);

/* Moves the cluster to the newest major version of PostgreSQL that is installed, with its roles,
 * grants and settings. Gives the path that the old cluster has now, or NULL. */
char *embedded_upgrade(const char *data_dir, char **error);
