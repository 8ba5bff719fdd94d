#include "stream/frame_io.h"
#include "stream/tree.h"
#include "stream/whole_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct unpacking {
    struct archive *archive;
    int root;
    bool is_new;
    ssize_t (*read)(void *context, const void **bytes);
    void *context;
    GPtrArray *directories; /* those made or made writable, whose modes and times come last */
    GError **error;
};

/* Where a path leads: an open directory within the tree, and a name there. */
struct place {
    int directory;
    char *name; /* "." for the tree's top */
};

static void place_clear(struct place *place)
{
    if (place->directory >= 0)
        close(place->directory);
    g_free(place->name);
}

#define AUTO_PLACE __attribute__((cleanup(place_clear))) struct place

static bool refuse(struct unpacking *unpacking, const char *path, const char *why)
{
    g_set_error(unpacking->error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "cannot unpack %s: %s", path,
                why);
    return false;
}

static bool is_damaged(struct unpacking *unpacking, const char *path)
{
    const char *why = archive_error_string(unpacking->archive);
    return refuse(unpacking, path, why ? why : "the archive is damaged or was cut short");
}

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool descend(struct place *place)
{
    int below = open_directory(place->directory, place->name);
    if (below < 0 && errno == ENOENT && mkdirat(place->directory, place->name, ACCESSPERMS) == 0)
        below = open_directory(place->directory, place->name);
    if (below < 0)
        return false;
    close(place->directory);
    place->directory = below;
    return true;
}

static bool find_place(struct unpacking *unpacking, const char *path, struct place *place)
{
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    *place = (struct place){ fcntl(unpacking->root, F_DUPFD_CLOEXEC, 0), g_strdup(".") };
    if (g_strv_contains((const char *const *)names, ".."))
        return refuse(unpacking, path, "a path in an archive may not contain \"..\"");
    for (char **name = names; *name; name++) {
        if (!**name || g_str_equal(*name, "."))
            continue;
        if (!descend(place))
            return errno == ENOTDIR ? refuse(unpacking, path, "a link or a file is in its way")
                                    : tree_fail(unpacking->error, "make the directory of", path);
        g_free(place->name);
        place->name = g_strdup(*name);
    }
    return true;
}

static bool set_time(int fd, struct archive_entry *entry)
{
    struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { archive_entry_mtime(entry) } };
    return futimens(fd, times) == 0 || errno == EPERM;
}

static bool copy_contents(struct unpacking *unpacking, int fd, struct archive_entry *entry)
{
    const char *path = archive_entry_pathname(entry);
    const void *bytes;
    size_t size;
    la_int64_t offset;
    int result;
    while ((result = archive_read_data_block(unpacking->archive, &bytes, &size, &offset)) ==
           ARCHIVE_OK) {
        if (lseek(fd, offset, SEEK_SET) < 0 || !write_all(fd, bytes, size))
            return tree_fail(unpacking->error, "write", path);
    }
    if (result != ARCHIVE_EOF)
        return is_damaged(unpacking, path);
    return (ftruncate(fd, archive_entry_size(entry)) == 0 && set_time(fd, entry)) ||
           tree_fail(unpacking->error, "write", path);
}

static bool put_file(struct unpacking *unpacking, const struct place *place,
                     struct archive_entry *entry)
{
    const char *path = archive_entry_pathname(entry);
    struct whole_file file;
    bool put = whole_file_open(&file, place->directory)
                   ? copy_contents(unpacking, file.fd, entry)
                   : tree_fail(unpacking->error, "write", path);
    if (put && !whole_file_commit(&file, place->name, archive_entry_perm(entry) & ACCESSPERMS))
        put = tree_fail(unpacking->error, "write", path);
    whole_file_close(&file);
    return put;
}

static void finish_later(struct unpacking *unpacking, struct archive_entry *entry, mode_t mode)
{
    struct archive_entry *kept = archive_entry_clone(entry);
    archive_entry_set_perm(kept, mode);
    g_ptr_array_add(unpacking->directories, kept);
}

/* An earlier copy of the same tree may have left it read-only. fchmod refuses an O_PATH. */
static void make_writable(struct unpacking *unpacking, int directory, struct archive_entry *entry)
{
    char self[sizeof "/proc/self/fd/2147483647"];
    struct stat status;
    snprintf(self, sizeof self, "/proc/self/fd/%d", directory);
    if (fstat(directory, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU &&
        chmod(self, (status.st_mode & ALLPERMS) | S_IRWXU) == 0)
        finish_later(unpacking, entry, status.st_mode & ALLPERMS);
}

static bool put_directory(struct unpacking *unpacking, const struct place *place,
                          struct archive_entry *entry)
{
    const char *path = archive_entry_pathname(entry);
    bool is_top = g_str_equal(place->name, ".");
    if (is_top ? unpacking->is_new : mkdirat(place->directory, place->name, S_IRWXU) == 0) {
        finish_later(unpacking, entry, archive_entry_perm(entry) & ACCESSPERMS);
        return true;
    }
    if (!is_top && errno != EEXIST)
        return tree_fail(unpacking->error, "make", path);
    int existing = open_directory(place->directory, place->name);
    if (existing < 0)
        return refuse(unpacking, path, "a link or a file is in its way");
    /* A read-only target is no earlier copy of a writable tree, so it stays protected. */
    if (!is_top || !(archive_entry_perm(entry) & S_IWUSR))
        make_writable(unpacking, existing, entry);
    close(existing);
    return true;
}

static bool put_link(struct unpacking *unpacking, const struct place *place,
                     struct archive_entry *entry)
{
    AUTO_PLACE original = { -1 };
    const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
    if (hard && !find_place(unpacking, hard, &original))
        return false;
    const char *target = hard ? original.name : soft;
    return whole_file_link(original.directory, target ? target : "", place->directory,
                           place->name) ||
           tree_fail(unpacking->error, "make the link", archive_entry_pathname(entry));
}

static bool put_entry(struct unpacking *unpacking, struct archive_entry *entry)
{
    AUTO_PLACE place = { -1 };
    const char *path = archive_entry_pathname(entry);
    if (!path)
        return refuse(unpacking, "an entry", "it has no name");
    if (!find_place(unpacking, path, &place))
        return false;
    if (archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK)
        return put_link(unpacking, &place, entry);
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return put_directory(unpacking, &place, entry);
    if (archive_entry_filetype(entry) == AE_IFREG)
        return put_file(unpacking, &place, entry);
    return refuse(unpacking, path, "it is not a file, a directory or a link");
}

static bool finish_directory(struct unpacking *unpacking, struct archive_entry *entry)
{
    AUTO_PLACE place = { -1 };
    if (!find_place(unpacking, archive_entry_pathname(entry), &place))
        return false;
    int fd = openat(place.directory, place.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool finished = fd >= 0 && set_time(fd, entry) &&
                    (fchmod(fd, archive_entry_perm(entry)) == 0 || errno == EPERM);
    if (!finished)
        tree_fail(unpacking->error, "set the mode of", archive_entry_pathname(entry));
    if (fd >= 0)
        close(fd);
    return finished;
}

static la_ssize_t on_read(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    const struct unpacking *unpacking = context;
    return unpacking->read(unpacking->context, bytes);
}

static bool put_all(struct unpacking *unpacking)
{
    struct archive_entry *entry;
    if (archive_read_open(unpacking->archive, unpacking, NULL, on_read, NULL) != ARCHIVE_OK)
        return refuse(unpacking, "the archive", "it is not an uncompressed tar file");
    for (int result;
         (result = archive_read_next_header(unpacking->archive, &entry)) != ARCHIVE_EOF;) {
        /* A warning is for a name that is not text, which is kept as the bytes that it is. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return is_damaged(unpacking, "the archive");
        if (!put_entry(unpacking, entry))
            return false;
    }
    return true;
}

bool tree_unpack(int directory, bool is_new, ssize_t (*read)(void *context, const void **bytes),
                 void *context, GError **error)
{
    g_autoptr(GPtrArray) directories =
        g_ptr_array_new_with_free_func((GDestroyNotify)archive_entry_free);
    struct unpacking unpacking = { archive_read_new(), directory, is_new, read, context,
                                   directories,        error };
    archive_read_support_format_tar(unpacking.archive);
    bool unpacked = put_all(&unpacking);
    /* Also after a failure, which keeps its own error, so that none is left writable. */
    for (guint i = directories->len; i-- > 0;) {
        unpacking.error = unpacked ? error : NULL;
        unpacked = finish_directory(&unpacking, directories->pdata[i]) && unpacked;
    }
    archive_read_free(unpacking.archive);
    return unpacked;
}
