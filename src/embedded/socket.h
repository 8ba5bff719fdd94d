/* How clients reach the embedded server. Its only socket lies in the cluster's directory, whose
 * mode of 0700 is all the authentication there is. */
#pragma once

#include <stdbool.h>

#define CLUSTER_NAME "tenure-db"
#define SOCKET_PORT "5432"
#define SOCKET_NAME ".s.PGSQL." SOCKET_PORT

/* The absolute path of data_dir's cluster, for the caller to g_free. */
char *cluster_path(const char *data_dir);

/* Whether path is short enough for a socket, and needs no quoting for libpq or a shell. */
bool socket_dir_usable(const char *path);

/* A usable name for data_dir's cluster: its path, or else a link to it in a private directory
 * under /tmp, which this makes if need be. NULL and *error if it cannot. */
char *socket_dir(const char *data_dir, char **error);

/* Removes that link, if there is one. */
void socket_dir_forget(const char *data_dir);
