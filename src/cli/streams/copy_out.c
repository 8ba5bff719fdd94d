/* A file or a tree, from a sandbox to this machine. The sandbox is not trusted: it chooses no name
 * but those inside a tree, which stream/tree.h confines. A link that the user named is followed,
 * but not one under the source's name, since an earlier copy may have brought it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/streams/copy.h"
#include "stream/frame_io.h"
#include "stream/tree.h"
#include "stream/whole_file.h"

static ssize_t receive_piece(void *context, const void **bytes)
{
    struct file_copy *copy = context;
    ssize_t size = http_stream_read(&copy->stream, bytes);
    progress_add(&copy->progress, MAX(size, 0));
    return size;
}

static bool receive_tree(struct file_copy *copy, int parent, const char *name, GError **error)
{
    bool is_new = mkdirat(parent, name, ACCESSPERMS) == 0;
    int directory = is_new || errno == EEXIST
                        ? openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                        : -1;
    if (directory < 0)
        return tree_fail(error, "write into", copy->placed);
    progress_start(&copy->progress, http_stream_number(&copy->stream, "Tenure-About-Bytes", 10));
    bool unpacked = tree_unpack(directory, is_new, receive_piece, copy, error);
    close(directory);
    return unpacked && http_stream_finish(&copy->stream);
}

/* A host without streams tells no mode. */
static mode_t file_mode(struct file_copy *copy, const struct stat *replaced)
{
    int64_t told = http_stream_number(&copy->stream, "Tenure-Mode", 8);
    mode_t mask = umask(0);
    umask(mask);
    if (told >= 0)
        return (mode_t)told & ACCESSPERMS;
    return S_ISREG(replaced->st_mode) ? replaced->st_mode & ACCESSPERMS : DEFFILEMODE & ~mask;
}

static bool receive_file(struct file_copy *copy, int parent, const char *name, GError **error)
{
    struct stat replaced = { 0 };
    if (fstatat(parent, name, &replaced, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(replaced.st_mode) &&
        !S_ISLNK(replaced.st_mode)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
                    "cannot replace %s: it is not a regular file", copy->placed);
        return false;
    }
    struct whole_file file;
    const void *bytes;
    ssize_t size = 0;
    progress_start(&copy->progress, http_stream_number(&copy->stream, "Content-Length", 10));
    bool written = whole_file_open(&file, parent);
    while (written && (size = receive_piece(copy, &bytes)) > 0)
        written = write_all(file.fd, bytes, (size_t)size);
    written = written && size == 0 && whole_file_commit(&file, name, file_mode(copy, &replaced));
    whole_file_close(&file);
    return written || tree_fail(error, "write", copy->placed);
}

static int receive_to_output(struct file_copy *copy)
{
    const void *bytes;
    ssize_t size;
    while ((size = receive_piece(copy, &bytes)) > 0) {
        if (!write_output(STDOUT_FILENO, bytes, (size_t)size))
            return output_failure_status(errno);
    }
    return size == 0 ? EXIT_SUCCESS : copy_failure_status(copy, NULL);
}

static bool receive(struct file_copy *copy, bool is_tree, GError **error)
{
    bool is_inside =
        copy_place(copy, copy->remote, copy->local, g_file_test(copy->local, G_FILE_TEST_IS_DIR));
    g_autofree char *path = is_inside ? NULL : realpath(copy->placed, NULL);
    if (!path && !is_inside && g_file_test(copy->placed, G_FILE_TEST_IS_SYMLINK))
        return tree_fail(error, "follow the link", copy->placed);
    if (!path)
        path = g_strdup(copy->placed);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';

    g_autofree char *above = g_path_get_dirname(path), *name = g_path_get_basename(path);
    int parent = g_mkdir_with_parents(above, ACCESSPERMS) < 0
                     ? -1
                     : open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return tree_fail(error, "write into", above);
    bool received = (is_tree ? receive_tree : receive_file)(copy, parent, name, error);
    close(parent);
    return received;
}

int copy_out(struct file_copy *copy)
{
    g_auto(Reply) source = { 0 };
    if (!copy_stat(copy, &source) && !refusal_lacks_streams(&source))
        return remote_failure_status(NULL, &source);
    bool is_tree = field_flag(source.json, "is_dir");

    g_autoptr(GError) error = NULL;
    copy_open(copy, copy->remote, is_tree ? "&format=tar" : "", true);
    if (copy->is_standard && http_stream_await(&copy->stream))
        return receive_to_output(copy);
    if (http_stream_await(&copy->stream) && receive(copy, is_tree, &error))
        return EXIT_SUCCESS;
    int status = copy_failure_status(copy, error);
    if (refusal_lacks_streams(&source) && g_str_equal(copy->stream.reply.code, "bad_path"))
        remote_failure_status("copying a directory", &source);
    return status;
}
