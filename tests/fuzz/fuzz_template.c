/* A host's template file. Its hooks are read and never run. */
#include <string.h>

#include "agent/drivers/template.h"
#include "templates.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;

    json_auto_t *faults = json_object();
    g_autoptr(GHashTable) templates = templates_read(fuzz_templates(data, size), faults, &error);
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
