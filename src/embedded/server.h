/* One PostgreSQL server process on a cluster: started, asked whether it lives, and stopped. */
#pragma once

#include <stdint.h>

#include "embedded/program.h"

struct database_server {
    struct cluster cluster;
    const char *port; /* which names its socket */
    int log_pipe[2];
    pid_t pid; /* 0 while there is none */
    int64_t started_ms;
};

#define DATABASE_SERVER_ON(number)                                 \
    {                                                              \
        .cluster.fd = -1, .port = (number), .log_pipe = { -1, -1 } \
    }

bool server_start(struct database_server *server, char **error);

/* Blocks until it takes connections, or for wait_ms. False only if it has died. */
bool server_await(struct database_server *server, int64_t wait_ms, char **error);

bool server_running(struct database_server *server);

/* What it has logged since the last call, for the caller to g_free. */
char *server_take_output(const struct database_server *server);

/* Shuts it down cleanly, and waits for that. */
void server_stop(struct database_server *server);

/* Stops it, and closes its cluster. */
void server_close(struct database_server *server);
