/* A directory's contents as a tar archive, and back, for tenure-helper and `tenure cp`. libarchive
 * has the format. A tree is its files, directories and symbolic links, with their modes and times;
 * owners are not kept. Errors are in G_FILE_ERROR, and name the entry. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Checks that all of it can be read, and gives about the size of its archive. */
bool tree_measure(int directory, int64_t *bytes, GError **error);

/* Follows no link, and leaves out sockets, pipes and devices. `write` takes all or fails. */
bool tree_pack(int directory, bool (*write)(void *context, const void *bytes, size_t size),
               void *context, GError **error);

/* Changes nothing outside the directory, whatever the archive holds: no path may contain "..", and
 * no link is followed. Each file appears whole or not at all. Directories that exist keep their
 * modes, though a read-only one that the archive names is writable meanwhile.
 * `is_new` says that this one was made for the purpose. `read` gives a size, 0 at the end,
 * or -1, and its bytes must last until it is next called. */
bool tree_unpack(int directory, bool is_new, ssize_t (*read)(void *context, const void **bytes),
                 void *context, GError **error);

/* Sets the error from errno, and gives false. */
bool tree_fail(GError **error, const char *verb, const char *path);
