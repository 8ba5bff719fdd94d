/* The private PostgreSQL server behind --data-dir: set up, started, watched and stopped. */
#pragma once

#include <event2/event.h>

struct embedded;

/* Takes the directory for this process alone, creating it and its cluster if need be, and starts
 * the server, which is restarted from base's loop whenever it dies. Blocks, so it is for start-up;
 * the server may still be recovering when it returns. On failure gives NULL and a reason in *error,
 * for the caller to g_free. */
struct embedded *embedded_start(struct event_base *base, const char *data_dir, char **error);

/* The connection string of the server that data_dir has or would have, for libpq or psql. The
 * caller frees it with g_free. */
char *embedded_conninfo(const char *data_dir);

/* For tools: the connection string of the server that runs in data_dir now. With NULL, looks in the
 * default directory and then in the installed service's. Root and the directory's owner may
 * connect. Otherwise gives NULL and a reason in *error. The caller frees either with g_free. */
char *embedded_locate(const char *data_dir, char **error);

/* Where the data goes when no directory is named. The caller frees it with g_free. */
char *embedded_default_dir(void);

/* Shuts the server down cleanly, waits for that, and frees everything. Accepts NULL. */
void embedded_stop(struct embedded *embedded);
