/* Keeps the private server running. One timer reaps it, starts it again and relays its log. */
#include "store/embedded.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "store/embedded_cluster.h"
#include "store/embedded_socket.h"

enum {
    WATCH_INTERVAL_MS = 100,
    RESTART_GAP_MS = 1000,
    START_WAIT_MS = 10000,
    POLL_US = 5000,
    OUTPUT_MAX_BYTES = 65536,
};

/* PostgreSQL's fast shutdown, then its immediate one, then force. No commit is lost by any. */
static const struct {
    int signal;
    int64_t wait_ms;
} stop_steps[] = { { SIGINT, 30000 }, { SIGQUIT, 6000 }, { SIGKILL, 2000 } };

struct embedded {
    char *data_dir;
    int data_fd;
    struct cluster cluster;
    int log_pipe[2];
    pid_t server; /* 0 while there is none */
    int64_t started_ms;
    struct event *watch;
};

/* What durability and privacy rest on is given here, where no config file can override it. */
static bool start_server(struct embedded *embedded, char **error)
{
    const char *path = embedded->cluster.path;
    const char *argv[] = {
        "postgres",
        "-D",
        path,
        "-k",
        path,
        "-p",
        SOCKET_PORT,
        "--listen_addresses=",
        "--unix_socket_permissions=0700",
        "--fsync=on",
        "--synchronous_commit=on",
        "--full_page_writes=on",
        NULL,
    };
    embedded->started_ms = monotonic_ms();
    embedded->server = postgres_spawn(&embedded->cluster, argv, -1, embedded->log_pipe[1], error);
    return embedded->server != 0;
}

static bool server_running(struct embedded *embedded)
{
    if (embedded->server && waitpid(embedded->server, NULL, WNOHANG) != 0)
        embedded->server = 0;
    return embedded->server != 0;
}

/* What the server has logged since the last call, for the caller to g_free. */
static char *take_output(const struct embedded *embedded)
{
    char output[OUTPUT_MAX_BYTES];
    ssize_t size = read(embedded->log_pipe[0], output, sizeof output);
    return g_strchomp(g_strndup(output, MAX(size, 0)));
}

static void relay_output(const struct embedded *embedded)
{
    g_autofree char *output = take_output(embedded);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++)
        log_warn("postgres", "text", *line);
}

static void watch(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
    struct embedded *embedded = argument;
    relay_output(embedded);

    /* Whatever tidies /tmp may have taken the link that reconnecting needs. */
    g_autofree char *no_link = NULL;
    g_free(socket_dir(embedded->data_dir, &no_link));

    if (server_running(embedded) || monotonic_ms() < embedded->started_ms + RESTART_GAP_MS)
        return;
    g_autofree char *error = NULL;
    log_warn("the embedded database died; starting it again");
    if (!start_server(embedded, &error))
        log_error("cannot start the embedded database", "error", error);
}

/* A long recovery is no failure, and the controller can say that it is not ready meanwhile. */
static bool await_ready(struct embedded *embedded, char **error)
{
    while (server_running(embedded) && !cluster_ready(&embedded->cluster, embedded->server)) {
        if (monotonic_ms() > embedded->started_ms + START_WAIT_MS)
            return true;
        g_usleep(POLL_US);
    }
    g_autofree char *output = take_output(embedded);
    if (!embedded->server)
        *error = g_strdup_printf("PostgreSQL did not start: %s", output);
    return embedded->server != 0;
}

static bool bring_up(struct embedded *embedded, char **error)
{
    embedded->data_fd = data_dir_take(embedded->data_dir, error);
    if (embedded->data_fd < 0)
        return false;
    g_autofree char *reachable_as = socket_dir(embedded->data_dir, error);
    if (!reachable_as ||
        !cluster_open(&embedded->cluster, embedded->data_dir, embedded->data_fd, error))
        return false;

    /* Neither end blocks: a controller that hangs must not take the database with it. */
    if (pipe2(embedded->log_pipe, O_CLOEXEC | O_NONBLOCK) != 0) {
        *error = g_strdup_printf("cannot make a pipe: %s", g_strerror(errno));
        return false;
    }
    return start_server(embedded, error) && await_ready(embedded, error);
}

struct embedded *embedded_start(struct event_base *base, const char *data_dir, char **error)
{
    struct embedded *embedded = g_new(struct embedded, 1);
    *embedded = (struct embedded){
        .data_dir = g_canonicalize_filename(data_dir, NULL),
        .cluster.fd = -1,
        .log_pipe = { -1, -1 },
    };

    g_autofree char *reason = NULL;
    if (!bring_up(embedded, &reason)) {
        *error = g_strdup_printf("data directory %s: %s", embedded->data_dir, reason);
        embedded_stop(embedded);
        return NULL;
    }

    embedded->watch = event_new(base, -1, EV_PERSIST, watch, embedded);
    timer_start(embedded->watch, WATCH_INTERVAL_MS);
    return embedded;
}

static void stop_server(struct embedded *embedded)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stop_steps) && server_running(embedded); i++) {
        int64_t deadline_ms = monotonic_ms() + stop_steps[i].wait_ms;
        kill(embedded->server, stop_steps[i].signal);
        kill(embedded->server, SIGCONT);
        while (server_running(embedded) && monotonic_ms() < deadline_ms)
            g_usleep(POLL_US);
    }
}

void embedded_stop(struct embedded *embedded)
{
    if (!embedded)
        return;
    if (embedded->watch)
        event_free(embedded->watch);
    stop_server(embedded);
    cluster_close(&embedded->cluster);

    if (embedded->log_pipe[0] >= 0) {
        close(embedded->log_pipe[0]);
        close(embedded->log_pipe[1]);
    }
    /* Without the lock, the link is that of the controller which has it. */
    if (embedded->data_fd >= 0) {
        socket_dir_forget(embedded->data_dir);
        close(embedded->data_fd);
    }
    g_free(embedded->data_dir);
    g_free(embedded);
}
