#include "stream/frame.h"
#include "stream/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { BLOCK_BYTES = 512, DEPTH_MAX = 512 };

struct packing {
    struct archive *archive; /* NULL to measure */
    bool (*write)(void *context, const void *bytes, size_t size);
    void *context;
    int64_t bytes;
    GError **error;
};

bool tree_fail(GError **error, const char *verb, const char *path)
{
    int cause = errno;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot %s %s: %s", verb, path,
                strerror(cause));
    return false;
}

static bool cannot_send(struct packing *packing, const char *path)
{
    errno = EPIPE;
    return tree_fail(packing->error, "send", path);
}

static bool add_header(struct packing *packing, const char *path, const struct stat *status,
                       const char *target)
{
    int64_t size = S_ISREG(status->st_mode) ? status->st_size : 0;
    packing->bytes += BLOCK_BYTES + (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    if (!packing->archive)
        return true;
    struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, status->st_mode);
    archive_entry_set_mtime(entry, MAX(status->st_mtime, 0), 0);
    archive_entry_set_size(entry, size);
    archive_entry_copy_symlink(entry, target);
    bool added = archive_write_header(packing->archive, entry) >= ARCHIVE_WARN;
    archive_entry_free(entry);
    return added || cannot_send(packing, path);
}

static bool add_contents(struct packing *packing, int fd, const char *path, int64_t size)
{
    static char bytes[FRAME_DATA_MAX_BYTES];
    while (packing->archive && size > 0) {
        ssize_t got = read(fd, bytes, (size_t)MIN(size, (int64_t)sizeof bytes));
        if (got < 0)
            return tree_fail(packing->error, "read", path);
        if (got == 0) {
            g_set_error(packing->error, G_FILE_ERROR, G_FILE_ERROR_IO,
                        "%s became shorter while it was read", path);
            return false;
        }
        if (archive_write_data(packing->archive, bytes, (size_t)got) != got)
            return cannot_send(packing, path);
        size -= got;
    }
    return true;
}

static bool add(struct packing *packing, int parent, const char *name, const char *path, int depth);

/* Takes the descriptor. */
/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX */
static bool add_members(struct packing *packing, int fd, const char *path, int depth)
{
    DIR *directory = fdopendir(fd);
    if (!directory) {
        close(fd);
        return tree_fail(packing->error, "list", path);
    }
    bool added = true;
    for (const struct dirent *member; added && (errno = 0, member = readdir(directory));) {
        g_autofree char *below = g_strconcat(path, "/", member->d_name, NULL);
        if (!g_str_equal(member->d_name, ".") && !g_str_equal(member->d_name, ".."))
            added = add(packing, fd, member->d_name, below, depth + 1);
    }
    added = added && (errno == 0 || tree_fail(packing->error, "list", path));
    closedir(directory);
    return added;
}

static bool add_link(struct packing *packing, int parent, const char *name, const char *path,
                     const struct stat *status)
{
    char target[PATH_MAX + 1] = "";
    if (readlinkat(parent, name, target, PATH_MAX) < 0)
        return tree_fail(packing->error, "read", path);
    return add_header(packing, path, status, target);
}

/* What has gone since its directory was listed is no part of the tree. */
/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX */
static bool add(struct packing *packing, int parent, const char *name, const char *path, int depth)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || tree_fail(packing->error, "read", path);
    if (S_ISLNK(status.st_mode))
        return add_link(packing, parent, name, path, &status);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return true;

    errno = ENAMETOOLONG;
    int fd = depth > DEPTH_MAX
                 ? -1
                 : openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || tree_fail(packing->error, "read", path);
    bool added = fstat(fd, &status) == 0 ? add_header(packing, path, &status, NULL)
                                         : tree_fail(packing->error, "read", path);
    if (added && S_ISDIR(status.st_mode))
        return add_members(packing, fd, path, depth);
    added = added && add_contents(packing, fd, path, status.st_size);
    close(fd);
    return added;
}

bool tree_measure(int directory, int64_t *bytes, GError **error)
{
    struct packing packing = { .error = error };
    bool readable = add(&packing, directory, ".", ".", 0);
    *bytes = packing.bytes;
    return readable;
}

static la_ssize_t on_block(struct archive *archive, void *context, const void *bytes, size_t size)
{
    (void)archive;
    const struct packing *packing = context;
    return packing->write && packing->write(packing->context, bytes, size) ? (la_ssize_t)size : -1;
}

bool tree_pack(int directory, bool (*write)(void *context, const void *bytes, size_t size),
               void *context, GError **error)
{
    struct packing packing = { archive_write_new(), write, context, .error = error };
    /* GNU's format has names of any length, and takes them as the bytes that they are. */
    archive_write_set_format_gnutar(packing.archive);
    archive_write_set_bytes_per_block(packing.archive, FRAME_DATA_MAX_BYTES);
    archive_write_set_bytes_in_last_block(packing.archive, 1);
    archive_write_open(packing.archive, &packing, NULL, on_block, NULL);

    bool packed = add(&packing, directory, ".", ".", 0);
    /* Closing would fill out a file that was cut short, and end the archive as if it were whole. */
    if (!packed)
        packing.write = NULL;
    if (archive_write_close(packing.archive) != ARCHIVE_OK && packed)
        packed = cannot_send(&packing, "the archive");
    archive_write_free(packing.archive);
    return packed;
}
