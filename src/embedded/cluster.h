/* The cluster inside a data directory: made if absent, and brought to where a server can start. */
#pragma once

#include "embedded/program.h"
#include "embedded/socket.h"

/* A cluster is built under this name and renamed when whole, so a crash leaves none half made. */
#define UNFINISHED_NAME CLUSTER_NAME ".new"

/* Creates data_dir if need be, and locks it for this process. Gives the descriptor that holds the
 * lock, or -1 and *error. */
int data_dir_take(const char *data_dir, char **error);

/* Needs that lock. Fills *cluster, which must then be closed even if this fails. */
bool cluster_open(struct cluster *cluster, const char *data_dir, int data_fd, char **error);

/* Makes a cluster under UNFINISHED_NAME with nothing in it but the role postgres, in place of any
 * that is there. *cluster must have its programs and its user. */
bool cluster_begin(struct cluster *cluster, const char *data_dir, int data_fd, char **error);

/* Removes what cluster_begin made, if that is there. Its server must have stopped. */
bool cluster_discard_unfinished(struct cluster *cluster, const char *data_dir, int data_fd,
                                char **error);

/* Puts all of a stopped cluster on the disk. */
bool cluster_flush(const struct cluster *cluster, char **error);

void cluster_close(struct cluster *cluster);

/* Whether the server with this pid has finished starting. */
bool cluster_ready(const struct cluster *cluster, pid_t server);

/* Sets *error to "cannot ACTION: " and errno's words. Gives false. */
bool fail_errno(const char *action, char **error);
