#include "agent/drivers/tools.h"

#include <glib.h>

/* An ordinary user's PATH leaves out the directories of the system's own programs. */
static char *find(const char *name)
{
    static const char *const directories[] = { "/usr/sbin", "/sbin" };
    char *found = g_find_program_in_path(name);
    for (size_t i = 0; !found && i < G_N_ELEMENTS(directories); i++) {
        g_autofree char *path = g_build_filename(directories[i], name, NULL);
        found = g_find_program_in_path(path);
    }
    return found;
}

void tools_find(struct tools *tools)
{
    *tools = (struct tools){ find("pasta"), find("nft"), find("mke2fs"), find("fuse2fs"),
                             find("fuse-overlayfs") };
}

void tools_clear(struct tools *tools)
{
    g_free(tools->pasta);
    g_free(tools->nft);
    g_free(tools->mke2fs);
    g_free(tools->fuse2fs);
    g_free(tools->fuse_overlayfs);
}
