#include "agent/copies/kept_request.h"

#include <glib.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"

static char *path_in(const char *directory)
{
    return g_build_filename(directory, "request", NULL);
}

void kept_request_write(const char *directory, const json_t *sandbox)
{
    g_autofree char *path = path_in(directory);
    g_autoptr(GError) error = NULL;
    json_auto_t *kept = json_copy((json_t *)sandbox);
    if (json_object_size(json_object_get(kept, "env")))
        json_object_set_new(kept, "env", json_true());
    char *text = json_dumps(kept, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (text && !g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE,
                                          S_IRUSR | S_IWUSR, &error))
        log_warn("cannot keep a copy's request", "error", error->message);
    free(text);
}

json_t *kept_request_read(const char *directory)
{
    g_autofree char *path = path_in(directory);
    json_auto_t *kept = json_load_file(path, 0, NULL);
    return json_is_object(kept) ? json_incref(kept) : json_object();
}

void kept_request_note_lifetime(const char *directory, const json_t *sandbox)
{
    static const char *const names[] = { "ttl_seconds", "persistent", NULL };
    json_auto_t *kept = kept_request_read(directory);
    json_auto_t *before = fields_picked(kept, names), *now = fields_picked(sandbox, names);
    if (json_equal(before, now))
        return;
    json_object_del(kept, "ttl_seconds");
    json_object_update(kept, now);
    kept_request_write(directory, kept);
}

void kept_request_remove(const char *directory)
{
    g_autofree char *path = path_in(directory);
    unlink(path);
}
