/* A host's template file. Its hooks are read and never run. */
#include <stdlib.h>
#include <string.h>

#include "agent/drivers/template.h"
#include "fuzz.h"

static char *directory, *link_path;

static void remove_directory(void)
{
    unlink(link_path);
    rmdir(directory);
}

static void make_directory(const char *file)
{
    directory = g_dir_make_tmp("tenure-fuzz-XXXXXX", NULL);
    link_path = g_build_filename(directory, "fuzzed.conf", NULL);
    g_assert(directory && symlink(file, link_path) == 0 && atexit(remove_directory) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *file = fuzz_file(data, size);
    g_autoptr(GError) error = NULL;

    json_auto_t *faults = json_object();
    if (!directory)
        make_directory(file);
    g_autoptr(GHashTable) templates = templates_read(directory, faults, &error);
    g_assert(templates && !error);
    const struct sandbox_template *template = g_hash_table_lookup(templates, "fuzzed");
    const json_t *fault = json_object_get(faults, "fuzzed");
    g_assert(!template != !fault && json_string_length(fault) <= 256);
    if (!template)
        return 0;

    g_assert(!template->start == !template->exec && !template->freeze == !template->thaw);
    g_assert(template->overhead_mb >= 0);
    for (guint i = 0; i < template->env->len; i++)
        g_assert(strchr(template->env->pdata[i], '='));
    return 0;
}
