/* A container image's configuration. If the import takes it, an agent reads from the template just
 * what the image said, and the operator's lines are found again. */
#include <string.h>

#include "agent/drivers/template.h"
#include "base/json.h"
#include "cli/image_template.h"
#include "templates.h"

#define OWN_LINES "\n# mine\n"

static void check_variables(const GPtrArray *read, const json_t *given)
{
    guint count = 0;
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *variable = json_string_value(json_array_get(given, i));
        if (variable && *variable != '=' && strchr(variable, '='))
            g_assert(count < read->len && g_str_equal(read->pdata[count++], variable));
    }
    g_assert(count == read->len);
}

static void check_workdir(const char *read, const char *given)
{
    if (given && *given)
        g_assert_cmpstr(read + (*given != '/'), ==, given);
    else
        g_assert(!read);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *image = json_loadb((const char *)data, size, 0, NULL);
    json_auto_t *command = image_command(image), *faults = json_object();
    const char *fault;
    g_autofree char *text = image_template_text(image, "/root", command, OWN_LINES, &fault);
    g_assert(!text != !fault);
    if (!image || !text)
        return 0;

    g_assert_cmpstr(image_template_own_lines(text), ==, OWN_LINES);
    g_autoptr(GHashTable) templates =
        templates_read(fuzz_templates((const uint8_t *)text, strlen(text)), faults, NULL);
    const struct sandbox_template *template = g_hash_table_lookup(templates, "fuzzed");
    const json_t *config = json_object_get(image, "config");
    g_assert(template && g_str_equal(template->rootfs, "/root"));
    g_assert(!template->start && !template->network && !template->seccomp);
    g_assert(json_array_size(command) ? json_equal(template->command, command)
                                      : !template->command);
    check_workdir(template->workdir, field_text(config, "WorkingDir"));
    check_variables(template->env, json_object_get(config, "Env"));
    return 0;
}
