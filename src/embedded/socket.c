#include "embedded/socket.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/digest.h"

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
