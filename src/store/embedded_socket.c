#include "store/embedded_socket.h"

#include <errno.h>
#include <glib.h>
#include <libpq-fe.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/digest.h"

#include "store/embedded.h"

#define INSTALLED_DATA_DIR "/var/lib/tenured"

char *embedded_default_dir(void)
{
    return g_build_filename(g_get_user_state_dir(), "tenured", NULL);
}

char *cluster_path(const char *data_dir)
{
    g_autofree char *absolute = g_canonicalize_filename(data_dir, NULL);
    return g_build_filename(absolute, CLUSTER_NAME, NULL);
}

bool socket_dir_usable(const char *path)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+";
    struct sockaddr_un address;
    return strlen(path) + sizeof "/" SOCKET_NAME <= sizeof address.sun_path &&
           strspn(path, plain) == strlen(path);
}

/* Not under TMPDIR, which may be as long and as odd as the path that the link stands for. */
static char *link_path(const char *cluster)
{
    g_autofree char *digest = digest_of(cluster);
    return g_strdup_printf("/tmp/tenure-%u/%.16s", geteuid(), digest);
}

static bool make_private_dir(const char *path)
{
    struct stat found;
    mkdir(path, 0700);
    return lstat(path, &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid() &&
           (found.st_mode & 077) == 0;
}

char *socket_dir(const char *data_dir, char **error)
{
    g_autofree char *cluster = cluster_path(data_dir);
    if (socket_dir_usable(cluster))
        return g_steal_pointer(&cluster);

    g_autofree char *link = link_path(cluster);
    g_autofree char *links = g_path_get_dirname(link);
    if (make_private_dir(links) && (symlink(cluster, link) == 0 || errno == EEXIST))
        return g_steal_pointer(&link);

    *error = g_strdup_printf("this path is too long or unusual for a socket, and %s, where a link "
                             "to it would go, is not a writable directory of this user's alone",
                             links);
    return NULL;
}

void socket_dir_forget(const char *data_dir)
{
    g_autofree char *cluster = cluster_path(data_dir);
    g_autofree char *link = link_path(cluster);
    unlink(link);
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
