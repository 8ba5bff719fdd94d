/* Finds the embedded server for those who connect to it. Nothing here starts one. */
#include "embedded/embedded.h"

#include <errno.h>
#include <glib.h>
#include <libpq-fe.h>
#include <unistd.h>

#include "embedded/socket.h"

#define INSTALLED_DATA_DIR "/var/lib/tenured"

char *embedded_default_dir(void)
{
    return g_build_filename(g_get_user_state_dir(), "tenured", NULL);
}

/* The port is spelled out so that PGPORT cannot change it. */
char *embedded_conninfo(const char *data_dir)
{
    g_autofree char *error = NULL;
    g_autofree char *dir = socket_dir(data_dir, &error);
    return g_strdup_printf("host=%s port=" SOCKET_PORT " user=tenure dbname=tenure",
                           dir ? dir : "/nonexistent");
}

static char *locate_in(const char *data_dir, char **error)
{
    g_autofree char *cluster = cluster_path(data_dir);
    if (access(cluster, X_OK) != 0) {
        *error = g_strdup_printf(errno == EACCES
                                     ? "the database in %s is another user's; try again with sudo"
                                     : "there is no database in %s",
                                 data_dir);
        return NULL;
    }

    g_autofree char *conninfo = embedded_conninfo(data_dir);
    g_autofree char *bounded = g_strconcat(conninfo, " connect_timeout=5", NULL);
    if (PQping(bounded) != PQPING_NO_RESPONSE)
        return g_steal_pointer(&conninfo);
    *error = g_strdup_printf("the database in %s is not running; start tenured on it", data_dir);
    return NULL;
}

char *embedded_locate(const char *data_dir, char **error)
{
    if (data_dir)
        return locate_in(data_dir, error);

    g_autofree char *default_dir = embedded_default_dir();
    g_autofree char *not_default = NULL;
    g_autofree char *not_installed = NULL;
    char *conninfo = locate_in(default_dir, &not_default);
    if (!conninfo)
        conninfo = locate_in(INSTALLED_DATA_DIR, &not_installed);
    if (!conninfo)
        *error = g_strconcat(not_default, ", and ", not_installed, NULL);
    return conninfo;
}
