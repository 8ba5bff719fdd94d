/* A file or a tree, from this machine into a sandbox. A copy that fails here never ends its
 * request, so the sandbox cannot take a part of a file for the whole. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/streams/copy.h"
#include "stream/tree.h"

enum { READ_BYTES = 256 << 10, USUAL_MODE = 0644 };

static bool send_piece(void *context, const void *bytes, size_t size)
{
    struct file_copy *copy = context;
    progress_add(&copy->progress, (int64_t)size);
    return http_stream_write(&copy->stream, bytes, size);
}

static bool send_tree(struct file_copy *copy, int directory, GError **error)
{
    int64_t size;
    if (!tree_measure(directory, &size, error))
        return false;
    copy_open(copy, copy->placed, "&format=tar", false);
    http_stream_upload(&copy->stream, -1);
    progress_start(&copy->progress, size);
    return tree_pack(directory, send_piece, copy, error);
}

/* A file that says it is empty may be one that the kernel makes up, and is read to its end. */
static bool send_file(struct file_copy *copy, int fd, const struct stat *status, bool sets_mode,
                      GError **error)
{
    static char bytes[READ_BYTES];
    int64_t size = status->st_size ? status->st_size : -1;
    g_autofree char *mode = g_strdup_printf("&mode=%o", status->st_mode & ACCESSPERMS);
    copy_open(copy, copy->placed, sets_mode ? mode : "", false);
    http_stream_upload(&copy->stream, size);
    progress_start(&copy->progress, size);

    for (int64_t left = size < 0 ? INT64_MAX : size; left > 0;) {
        ssize_t got = read(fd, bytes, (size_t)MIN(left, READ_BYTES));
        if (got < 0)
            return tree_fail(error, "read", copy->local);
        if (got == 0 && size >= 0)
            g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_IO, "%s became shorter while it was read",
                        copy->local);
        if (got == 0)
            return size < 0;
        if (!send_piece(copy, bytes, (size_t)got))
            return false;
        left -= got;
    }
    return true;
}

int copy_in(struct file_copy *copy)
{
    struct stat status = { .st_mode = S_IFREG | USUAL_MODE }; /* standard input: size unknown */
    int fd = copy->is_standard ? STDIN_FILENO
                               : open(copy->local, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (!copy->is_standard && (fd < 0 || fstat(fd, &status) < 0))
        quit(EXIT_FAILURE, "cannot read %s: %s", copy->local, strerror(errno));
    bool is_tree = S_ISDIR(status.st_mode);
    if (!is_tree && !S_ISREG(status.st_mode))
        quit(EXIT_FAILURE, "%s is not a file or a directory; `tenure cp -` reads a pipe",
             copy->local);

    g_auto(Reply) target = { 0 };
    bool exists = copy_stat(copy, &target), has_streams = !refusal_lacks_streams(&target);
    if (!has_streams && is_tree)
        return remote_failure_status("copying a directory", &target);
    if (!exists && has_streams && !g_str_equal(target.code, "not_found"))
        return remote_failure_status(NULL, &target);
    bool is_inside =
        copy_place(copy, copy->local, copy->remote,
                   field_flag(target.json, "is_dir") || g_str_equal(copy->remote, "."));
    if (is_inside && copy->is_standard)
        quit(EXIT_MISUSE, "standard input has no name, so give a file, not the directory %s",
             copy->remote);

    g_autoptr(GError) error = NULL;
    bool sent = is_tree ? send_tree(copy, fd, &error)
                        : send_file(copy, fd, &status, has_streams && !copy->is_standard, &error);
    close(fd);
    if (!sent || !http_stream_finish(&copy->stream))
        return copy_failure_status(copy, error);
    if (!has_streams && (status.st_mode & ACCESSPERMS) != USUAL_MODE) {
        progress_end(&copy->progress);
        complain("%s was copied without its mode, %o, which needs streams", copy->local,
                 status.st_mode & ACCESSPERMS);
    }
    return EXIT_SUCCESS;
}
