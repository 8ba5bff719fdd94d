/* Listing, describing and removing what is in the sandbox's file system. */
#include "helper/replies.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

enum { OPEN_DIRECTORIES_MAX = 64 };

/* A link is described by what it leads to, if anything. NULL if there is no such entry. */
static json_t *describe(const char *path)
{
    struct stat own, status;
    if (lstat(path, &own) < 0)
        return NULL;
    if (!S_ISLNK(own.st_mode) || stat(path, &status) < 0)
        status = own;
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *mode = g_strdup_printf("%04o", status.st_mode & ALLPERMS);
    g_autofree char *target = g_file_read_link(path, NULL);
    return json_pack("{so so sb sI ss sI so*}", "name", text_of(name), "path", text_of(path),
                     "is_dir", S_ISDIR(status.st_mode), "size", (json_int_t)status.st_size, "mode",
                     mode, "mtime", (json_int_t)status.st_mtime, "link",
                     target ? text_of(target) : NULL);
}

json_t *serve_stat(const struct helper_job *job)
{
    const char *path = field_text(job->request, "path");
    json_t *entry = describe(path);
    if (!entry)
        return last_read_error(path);
    say_started(json_object());
    send_json(entry);
    send_output("\n", 1);
    return last_done();
}

static int is_member(const struct dirent *member)
{
    return !g_str_equal(member->d_name, ".") && !g_str_equal(member->d_name, "..");
}

static int append(const char *text, size_t size, void *buffer)
{
    GString *gathered = g_string_append_len(buffer, text, (gssize)size);
    if (gathered->len >= FRAME_DATA_MAX_BYTES / 2) {
        send_output(gathered->str, gathered->len);
        g_string_truncate(gathered, 0);
    }
    return 0;
}

json_t *serve_list(const struct helper_job *job)
{
    const char *path = field_text(job->request, "path"), *comma = "";
    g_autofree struct dirent **members = NULL;
    int count = scandir(path, &members, is_member, alphasort);
    if (count < 0 && errno == ENOTDIR)
        return frame_error("bad_path", "%s is not a directory", path);
    if (count < 0 || access(path, X_OK) < 0)
        return last_read_error(path);

    say_started(json_object());
    g_autoptr(GString) text = g_string_new("{\"entries\":[");
    for (int i = 0; i < count; i++) {
        g_autofree struct dirent *member = members[i];
        g_autofree char *below = g_build_filename(path, member->d_name, NULL);
        json_auto_t *entry = describe(below);
        if (!entry)
            continue;
        json_dump_callback(entry, append, g_string_append(text, comma), JSON_COMPACT);
        comma = ",";
    }
    g_string_append(text, "]}\n");
    send_output(text->str, text->len);
    return last_done();
}

static json_t *removal_error;

static int open_up(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)place;
    if (kind == FTW_D && (status->st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, (status->st_mode & ALLPERMS) | S_IRWXU);
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    if (remove(path) == 0 || errno == ENOENT)
        return 0;
    removal_error =
        frame_error("bad_path", "cannot remove %s: %s", path,
                    errno == ENOTEMPTY ? "it is not empty; use recursive=true" : strerror(errno));
    return 1;
}

json_t *serve_remove(const struct helper_job *job)
{
    const char *path = field_text(job->request, "path");
    g_autofree char *name = g_path_get_basename(path);
    struct stat status;
    if (g_strv_contains((const char *[]){ "/", ".", "..", NULL }, name))
        return frame_error("bad_path", "cannot remove %s: give the directory's own name", path);
    if (lstat(path, &status) < 0)
        return last_read_error(path);
    if (!field_flag(job->request, "recursive"))
        return remove_one(path, NULL, 0, NULL) == 0 ? last_done() : removal_error;

    /* Some tools leave directories that even their owner may not write to. */
    nftw(path, open_up, OPEN_DIRECTORIES_MAX, FTW_PHYS);
    if (nftw(path, remove_one, OPEN_DIRECTORIES_MAX, FTW_PHYS | FTW_DEPTH) == 0)
        return last_done();
    return removal_error ? removal_error : last_read_error(path);
}
