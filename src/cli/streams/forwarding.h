/* One connection of `tenure forward`: a local socket joined to a port in a sandbox, by a WebSocket.
 * Each direction ends by itself, and waits for its reader. A connection that fails is reset, so
 * that the local program does not take what it has had for the whole. */
#pragma once

#include <tenure/client.h>

/* Blocks until the connection has ended, says why if it failed, and closes the socket, which must
 * be non-blocking. It only reads the client's settings, so threads may share one. */
void forward_connection(const struct tenure_client *client, const char *path, int fd);
