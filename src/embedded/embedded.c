/* Keeps the private server running. One timer reaps it, starts it again and relays its log. */
#include "embedded/embedded.h"

#include <glib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "embedded/cluster.h"
#include "embedded/server.h"
#include "embedded/socket.h"

enum { WATCH_INTERVAL_MS = 100, RESTART_GAP_MS = 1000, START_WAIT_MS = 10000 };

struct embedded {
    char *data_dir;
    int data_fd;
    struct database_server server;
    struct event *watch;
};

static void relay_output(const struct embedded *embedded)
{
    g_autofree char *output = server_take_output(&embedded->server);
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

    if (server_running(&embedded->server) ||
        monotonic_ms() < embedded->server.started_ms + RESTART_GAP_MS)
        return;
    g_autofree char *error = NULL;
    log_warn("the embedded database died; starting it again");
    if (!server_start(&embedded->server, &error))
        log_error("cannot start the embedded database", "error", error);
}

static bool bring_up(struct embedded *embedded, char **error)
{
    embedded->data_fd = data_dir_take(embedded->data_dir, error);
    if (embedded->data_fd < 0)
        return false;
    g_autofree char *reachable_as = socket_dir(embedded->data_dir, error);

    /* A long recovery is no failure, and the controller can say that it is not ready meanwhile. */
    return reachable_as &&
           cluster_open(&embedded->server.cluster, embedded->data_dir, embedded->data_fd, error) &&
           server_start(&embedded->server, error) &&
           server_await(&embedded->server, START_WAIT_MS, error);
}

struct embedded *embedded_start(struct event_base *base, const char *data_dir, char **error)
{
    struct embedded *embedded = g_new(struct embedded, 1);
    *embedded = (struct embedded){
        .data_dir = g_canonicalize_filename(data_dir, NULL),
        .server = DATABASE_SERVER_ON(SOCKET_PORT),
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

void embedded_stop(struct embedded *embedded)
{
    if (!embedded)
        return;
    if (embedded->watch)
        event_free(embedded->watch);
    server_close(&embedded->server);

    /* Without the lock, the link is that of the controller which has it. */
    if (embedded->data_fd >= 0) {
        socket_dir_forget(embedded->data_dir);
        close(embedded->data_fd);
    }
    g_free(embedded->data_dir);
    g_free(embedded);
}
