/* Archives from a sandbox, which may change nothing outside the directory that they are unpacked
 * in. A mutated tar file would only fail its checksums, so each three bytes here choose an entry.
 */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "fuzz.h"
#include "stream/tree.h"

enum { ENTRY_BYTES = 3, ENTRIES_MAX = 12, NAMES_MAX = 3, DIRECTORIES_OPEN = 16 };

/* Up to three names, from the bits of a byte. */
static char *path_of(uint8_t choice)
{
    static const char *const names[] = { "a", "b", "..", "outside" };
    GString *path = g_string_new(".");
    for (int left = choice >> 2 * NAMES_MAX; left > 0; left--, choice >>= 2)
        g_string_append_printf(path, "/%s", names[choice % G_N_ELEMENTS(names)]);
    return g_string_free(path, false);
}

static void write_entry(struct archive *archive, const uint8_t *choices, const char *outside)
{
    enum { REGULAR, DIRECTORY, NEAR_LINK, FAR_LINK, HARD_LINK, KINDS } kind = choices[0] % KINDS;
    static const unsigned types[KINDS] = { AE_IFREG, AE_IFDIR, AE_IFLNK, AE_IFLNK, AE_IFREG };
    g_autofree char *path = path_of(choices[1]), *target = path_of(choices[2]);
    struct archive_entry *entry = archive_entry_new();

    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, types[kind] | S_IRWXU);
    archive_entry_set_size(entry, 0);
    if (kind == HARD_LINK)
        archive_entry_set_hardlink(entry, target);
    else if (types[kind] == AE_IFLNK)
        archive_entry_set_symlink(entry, kind == FAR_LINK ? outside : target);
    g_assert(archive_write_header(archive, entry) == ARCHIVE_OK);
    archive_entry_free(entry);
}

static struct {
    char bytes[32 * 1024];
    size_t size;
} tar;

static void write_tar(const uint8_t *data, size_t size, const char *outside)
{
    struct archive *archive = archive_write_new();
    archive_write_set_format_ustar(archive);
    archive_write_open_memory(archive, tar.bytes, sizeof tar.bytes, &tar.size);
    for (size_t i = 0; i < MIN(size / ENTRY_BYTES, ENTRIES_MAX); i++)
        write_entry(archive, data + i * ENTRY_BYTES, outside);
    archive_write_free(archive);
}

static ssize_t read_tar(G_GNUC_UNUSED void *context, const void **bytes)
{
    ssize_t size = (ssize_t)tar.size;
    *bytes = tar.bytes;
    tar.size = 0;
    return size;
}

static int remove_one(const char *path, G_GNUC_UNUSED const struct stat *status,
                      G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *where)
{
    return remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *top = g_dir_make_tmp("tenure-fuzz-XXXXXX", NULL);
    g_autofree char *inside = g_strconcat(top, "/1/2/3/inside", NULL);
    g_autofree char *outside = g_strconcat(top, "/1/2/3/outside", NULL);
    g_autofree char *secret = g_strconcat(outside, "/a", NULL);
    g_autoptr(GError) error = NULL;
    struct stat file, directory;
    g_assert(g_mkdir_with_parents(inside, S_IRWXU) == 0 && mkdir(outside, S_IRWXU) == 0);
    g_assert(g_file_set_contents_full(secret, "x", 1, G_FILE_SET_CONTENTS_NONE, S_IRUSR, NULL));

    write_tar(data, size, outside);
    int fd = open(inside, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_assert(tree_unpack(fd, size % 2, read_tar, NULL, &error) == !error);
    close(fd);

    g_assert(lstat(secret, &file) == 0 && stat(outside, &directory) == 0);
    g_assert(file.st_mode == (S_IFREG | S_IRUSR) && file.st_nlink == 1 && file.st_size == 1);
    g_assert(directory.st_mtime != 0 && unlink(secret) == 0);
    g_assert(nftw(inside, remove_one, DIRECTORIES_OPEN, FTW_DEPTH | FTW_PHYS) == 0);
    for (char *empty = outside; g_str_has_prefix(empty, top); *strrchr(empty, '/') = '\0')
        g_assert(rmdir(empty) == 0);
    return 0;
}
