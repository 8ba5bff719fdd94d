#include "embedded/server.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "embedded/cluster.h"

enum { POLL_US = 5000, OUTPUT_MAX_BYTES = 65536 };

/* PostgreSQL's fast shutdown, then its immediate one, then force. No commit is lost by any. */
static const struct {
    int signal;
    int64_t wait_ms;
} stop_steps[] = { { SIGINT, 30000 }, { SIGQUIT, 6000 }, { SIGKILL, 2000 } };

/* What durability and privacy rest on is given here, where no config file can override it. */
bool server_start(struct database_server *server, char **error)
{
    const char *path = server->cluster.path;
    const char *argv[] = {
        "postgres",
        "-D",
        path,
        "-k",
        path,
        "-p",
        server->port,
        "--listen_addresses=",
        "--unix_socket_permissions=0700",
        "--fsync=on",
        "--synchronous_commit=on",
        "--full_page_writes=on",
        NULL,
    };

    /* Neither end blocks: a controller that hangs must not take the database with it. */
    if (server->log_pipe[0] < 0 && pipe2(server->log_pipe, O_CLOEXEC | O_NONBLOCK) != 0) {
        *error = g_strdup_printf("cannot make a pipe: %s", g_strerror(errno));
        return false;
    }
    server->started_ms = monotonic_ms();
    server->pid = postgres_spawn(&server->cluster, argv, -1, server->log_pipe[1], error);
    return server->pid != 0;
}

bool server_running(struct database_server *server)
{
    if (server->pid && waitpid(server->pid, NULL, WNOHANG) != 0)
        server->pid = 0;
    return server->pid != 0;
}

char *server_take_output(const struct database_server *server)
{
    char output[OUTPUT_MAX_BYTES];
    ssize_t size = read(server->log_pipe[0], output, sizeof output);
    return g_strchomp(g_strndup(output, MAX(size, 0)));
}

void server_stop(struct database_server *server)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stop_steps) && server_running(server); i++) {
        int64_t deadline_ms = monotonic_ms() + stop_steps[i].wait_ms;
        kill(server->pid, stop_steps[i].signal);
        kill(server->pid, SIGCONT);
        while (server_running(server) && monotonic_ms() < deadline_ms)
            g_usleep(POLL_US);
    }
}

bool server_await(struct database_server *server, int64_t wait_ms, char **error)
{
    while (server_running(server) && !cluster_ready(&server->cluster, server->pid)) {
        if (monotonic_ms() > server->started_ms + wait_ms)
            return true;
        g_usleep(POLL_US);
    }
    g_autofree char *output = server_take_output(server);
    if (!server->pid)
        *error = g_strdup_printf("PostgreSQL did not start: %s", output);
    return server->pid != 0;
}

void server_close(struct database_server *server)
{
    server_stop(server);
    cluster_close(&server->cluster);
    if (server->log_pipe[0] >= 0) {
        close(server->log_pipe[0]);
        close(server->log_pipe[1]);
    }
}
