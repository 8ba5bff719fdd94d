/* Files and trees, in and out. */
#include "helper/replies.h"
#include "stream/tree.h"
#include "stream/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { LINKS_MAX = 40, USUAL_MODE = 0644 };

static char bytes[FRAME_DATA_MAX_BYTES];

static json_t *not_a_file(const char *path, const struct stat *status)
{
    return frame_error("bad_path", "%s is %s", path,
                       S_ISDIR(status->st_mode) ? "a directory; use format=tar for a tree"
                                                : "not a regular file");
}

/* What the kernel makes up as it is read has no true size. */
static bool has_a_size(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) < 0 ||
           (system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC);
}

static json_t *send_to_end(int fd, const char *path)
{
    ssize_t got = read(fd, bytes, sizeof bytes);
    if (got >= 0)
        say_started(json_object());
    for (; got > 0; got = read(fd, bytes, sizeof bytes))
        send_output(bytes, (size_t)got);
    return got == 0 ? last_done() : last_read_error(path);
}

static json_t *send_range(int fd, const char *path, off_t from, off_t end)
{
    while (from < end) {
        ssize_t got = pread(fd, bytes, (size_t)MIN(end - from, (off_t)sizeof bytes), from);
        if (got <= 0)
            return got < 0 ? last_read_error(path)
                           : frame_error("command_failed", "%s became shorter meanwhile", path);
        send_output(bytes, (size_t)got);
        from += got;
    }
    return last_done();
}

static json_t *send_file(int fd, const struct stat *status, const json_t *request)
{
    const json_t *range = json_object_get(request, "range");
    off_t total = status->st_size, from = field_integer(range, "first"), end = total;
    if (json_object_get(range, "final_bytes"))
        from = total - MIN(total, field_integer(range, "final_bytes"));
    if (json_object_get(range, "last") && field_integer(range, "last") < total)
        end = field_integer(range, "last") + 1;
    if (range && from >= total) {
        json_t *last = frame_error("bad_range", "the range starts past the file's %lld bytes",
                                   (long long)total);
        json_object_set_new(last, "total", json_integer(total));
        return last;
    }
    say_started(json_pack("{sI sI sI si sb}", "size", (json_int_t)(end - from), "offset",
                          (json_int_t)from, "total", (json_int_t)total, "mode",
                          status->st_mode & ALLPERMS, "partial", range != NULL));
    return send_range(fd, field_text(request, "path"), from, end);
}

json_t *serve_get_file(const struct helper_job *job)
{
    const char *path = field_text(job->request, "path");
    struct stat status;
    if (stat(path, &status) < 0)
        return last_read_error(path);
    if (!S_ISREG(status.st_mode))
        return not_a_file(path, &status);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return last_read_error(path);
    return has_a_size(fd) ? send_file(fd, &status, job->request) : send_to_end(fd, path);
}

/* Writing to a link writes to where it leads, as in a shell, even if nothing is there yet. */
static char *follow_links(const char *path)
{
    char *reached = g_strdup(path);
    for (int links = 0; links < LINKS_MAX; links++) {
        g_autofree char *target = g_file_read_link(reached, NULL);
        if (!target)
            break;
        g_autofree char *link = reached;
        g_autofree char *directory = g_path_get_dirname(link);
        reached = *target == '/' ? g_strdup(target) : g_build_filename(directory, target, NULL);
    }
    return reached;
}

static int make_directory(const char *path)
{
    return g_mkdir_with_parents(path, ACCESSPERMS) < 0 ? -1 : open(path, O_PATH | O_DIRECTORY);
}

static json_t *last_received(int64_t size)
{
    return json_pack("{ss sI}", "type", "done", "bytes", (json_int_t)size);
}

static json_t *receive_file(struct whole_file *file, const char *path, const char *name,
                            mode_t mode)
{
    const void *piece;
    int64_t total = 0;
    say_started(json_object());
    for (ssize_t size; (size = frame_await_input(STREAM_IN, &piece)) != 0; total += size) {
        if (size < 0)
            return NULL;
        if (!write_all(file->fd, piece, (size_t)size))
            return last_write_error(path);
    }
    return whole_file_commit(file, name, mode) ? last_received(total) : last_write_error(path);
}

json_t *serve_put_file(const struct helper_job *job)
{
    const char *path = field_text(job->request, "path");
    const json_t *asked_mode = json_object_get(job->request, "mode");
    struct stat status = { .st_mode = S_IFREG | USUAL_MODE };
    bool exists = stat(path, &status) == 0;
    if ((!exists && errno != ENOENT) || (exists && !asked_mode && access(path, W_OK) < 0))
        return last_write_error(path);
    if (g_str_has_suffix(path, "/"))
        status.st_mode = S_IFDIR;
    if (!S_ISREG(status.st_mode))
        return not_a_file(path, &status);

    g_autofree char *target = follow_links(path);
    g_autofree char *parent = g_path_get_dirname(target);
    g_autofree char *name = g_path_get_basename(target);
    mode_t mode = (asked_mode ? (mode_t)json_integer_value(asked_mode) : status.st_mode) & ALLPERMS;
    struct whole_file file = { -1 };
    int directory = make_directory(parent);
    json_t *last = directory >= 0 && whole_file_open(&file, directory)
                       ? receive_file(&file, path, name, mode)
                       : last_write_error(path);
    whole_file_close(&file);
    return last;
}

static json_t *last_tree_error(const GError *error)
{
    return frame_error(error->code == G_FILE_ERROR_NOSPC ? "no_space" : "bad_path", "%s",
                       error->message);
}

static bool send_block(void *context, const void *block, size_t size)
{
    (void)context;
    return frame_write(STREAM_OUT, FRAME_STDOUT, block, size);
}

json_t *serve_get_tree(const struct helper_job *job)
{
    const char *path = field_text(job->request, "path");
    g_autoptr(GError) error = NULL;
    int64_t size;
    int directory = open(path, O_PATH | O_DIRECTORY);
    if (directory < 0 && errno == ENOTDIR)
        return frame_error("bad_path", "%s is not a directory", path);
    if (directory < 0)
        return last_read_error(path);
    if (!tree_measure(directory, &size, &error))
        return last_tree_error(error);
    say_started(json_pack("{sI}", "about", (json_int_t)size));
    return tree_pack(directory, send_block, NULL, &error) ? last_done() : last_tree_error(error);
}

struct arrival {
    int64_t total;
    ssize_t last_size;
};

static ssize_t receive_block(void *context, const void **block)
{
    struct arrival *arrival = context;
    if (arrival->last_size > 0)
        arrival->last_size = frame_await_input(STREAM_IN, block);
    arrival->total += MAX(arrival->last_size, 0);
    return arrival->last_size;
}

json_t *serve_put_tree(const struct helper_job *job)
{
    const char *path = field_text(job->request, "path");
    g_autoptr(GError) error = NULL;
    struct arrival arrival = { .last_size = 1 };
    bool is_new = access(path, F_OK) < 0;
    int directory = make_directory(path);
    if (directory < 0)
        return last_write_error(path);
    say_started(json_object());
    if (!tree_unpack(directory, is_new, receive_block, &arrival, &error))
        return last_tree_error(error);
    for (const void *padding; receive_block(&arrival, &padding) > 0;)
        continue;
    return last_received(arrival.total);
}
