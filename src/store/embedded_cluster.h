/* The cluster inside a data directory: made if absent, and brought to where a server can start. */
#pragma once

#include "store/embedded_program.h"

/* Creates data_dir if need be, and locks it for this process. Gives the descriptor that holds the
 * lock, or -1 and *error. */
int data_dir_take(const char *data_dir, char **error);

/* Needs that lock. Fills *cluster, which must then be closed even if this fails. */
bool cluster_open(struct cluster *cluster, const char *data_dir, int data_fd, char **error);

void cluster_close(struct cluster *cluster);

/* Whether the server with this pid has finished starting. */
bool cluster_ready(const struct cluster *cluster, pid_t server);
