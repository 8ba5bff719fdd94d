#include "agent/streams/helpers.h"

#include "base/log.h"
#include "stream/sealed.h"

struct helpers {
    GBytes *program;
    GHashTable *files; /* by their copies' directories */
};

struct helper_file {
    char *sandbox_id;
    int64_t fencing_token;
    GBytes *program;
    GMutex lock;
    int fd; /* -1 until it is first needed */
};

struct helpers *helpers_load(const struct driver *driver)
{
    g_autofree char *directory = g_path_get_dirname(driver->shim);
    g_autofree char *path = g_build_filename(directory, "tenure-helper", NULL);
    g_autoptr(GError) error = NULL;
    char *bytes;
    size_t size;
    if (!g_file_get_contents(path, &bytes, &size, &error)) {
        log_error("cannot load tenure-helper, so there are no terminals, ports or large files here",
                  "reason", error->message);
        return NULL;
    }
    struct helpers *helpers = g_new(struct helpers, 1);
    helpers->program = g_bytes_new_take(bytes, size);
    helpers->files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)helper_file_unref);
    return helpers;
}

void helpers_free(struct helpers *helpers)
{
    g_hash_table_unref(helpers->files);
    g_bytes_unref(helpers->program);
    g_free(helpers);
}

struct helper_file *helpers_find(struct helpers *helpers, const struct copy *copy)
{
    struct helper_file *file = g_hash_table_lookup(helpers->files, copy->directory);
    if (!file) {
        file = g_rc_box_new(struct helper_file);
        *file = (struct helper_file){ g_strdup(copy->id), copy->fencing_token,
                                      g_bytes_ref(helpers->program), .fd = -1 };
        g_mutex_init(&file->lock);
        g_hash_table_insert(helpers->files, g_strdup(copy->directory), file);
    }
    return g_rc_box_acquire(file);
}

static void clear_file(void *data)
{
    struct helper_file *file = data;
    close_fd(&file->fd);
    g_mutex_clear(&file->lock);
    g_bytes_unref(file->program);
    g_free(file->sandbox_id);
}

void helper_file_unref(struct helper_file *file)
{
    g_rc_box_release_full(file, clear_file);
}

static gboolean is_of_ended_copy(G_GNUC_UNUSED void *directory, void *value, void *copies)
{
    const struct helper_file *file = value;
    const struct copy *copy = copies_find(copies, file->sandbox_id, file->fencing_token);
    return !copy || copy->facts.phase == COPY_ENDED;
}

void helpers_review(struct helpers *helpers, struct copies *copies)
{
    g_hash_table_foreach_remove(helpers->files, is_of_ended_copy, copies);
}

int helper_file_prepare(struct helper_file *file)
{
    g_mutex_lock(&file->lock);
    if (file->fd < 0)
        file->fd = sealed_program_new(file->program);
    int fd = file->fd;
    g_mutex_unlock(&file->lock);
    return sealed_program_prepare(fd);
}
