#include "cli/image_template.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/config_file.h"
#include "cli/output.h"

#define BLOCK_BEGINS "# From the image. The next import rewrites these lines."
#define BLOCK_ENDS "# Your own lines go below. They win, and are kept."

static bool is_plain(const char *text)
{
    return !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "=/:.,_+-@%")];
}

static void add_list(GString *lines, const char *key, const json_t *list)
{
    char *text = json_dumps(list, JSON_ENSURE_ASCII);
    g_string_append_printf(lines, "%s = %s\n", key, text);
    free(text);
}

static void add_variables(GString *lines, const json_t *variables)
{
    size_t i;
    json_t *variable;
    json_array_foreach (variables, i, variable) {
        const char *text = json_string_value(variable);
        if (!text || *text == '=' || !strchr(text, '='))
            continue;
        json_auto_t *alone = json_pack("[O]", variable);
        if (is_plain(text))
            g_string_append_printf(lines, "env = %s\n", text);
        else
            add_list(lines, "env", alone);
    }
}

static bool are_all_strings(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!json_is_string(json_array_get(list, i)))
            return false;
    }
    return true;
}

json_t *image_command(const json_t *image)
{
    const json_t *config = json_object_get(image, "config");
    json_t *command = json_array();
    json_array_extend(command, json_object_get(config, "Entrypoint"));
    json_array_extend(command, json_object_get(config, "Cmd"));
    return command;
}

char *image_template_text(const json_t *image, const char *rootfs, const json_t *command,
                          const char *own_lines, const char **fault)
{
    const json_t *config = json_object_get(image, "config");
    const char *workdir = text_or_empty(config, "WorkingDir");
    g_autoptr(GString) lines = g_string_new(BLOCK_BEGINS "\n");
    g_string_append_printf(lines, "rootfs = %s\n", rootfs);
    if (*workdir)
        g_string_append_printf(lines, "workdir = \"%s%s\"\n", *workdir == '/' ? "" : "/", workdir);
    add_variables(lines, json_object_get(config, "Env"));
    if (json_array_size(command))
        add_list(lines, "command", command);
    g_string_append_printf(lines, BLOCK_ENDS "%s", own_lines ? own_lines : "\n");

    *fault = NULL;
    if (strpbrk(workdir, "\"\r\n") || strstr(workdir, NO_BREAK_SPACE))
        *fault = "its working directory has a quote, a line break or a no-break space in its name";
    else if (!are_all_strings(command))
        *fault = "its entry point or command is not a list of strings";
    else if (lines->len > CONFIG_FILE_MAX_BYTES)
        *fault = "its variables and command are too large for a template, whose limit is 1 MiB";
    return *fault ? NULL : g_strdup(lines->str);
}

/* An image can put the same words in a value, but cannot begin a line with them. */
const char *image_template_own_lines(const char *text)
{
    for (const char *at = text; (at = strstr(at, BLOCK_ENDS)); at++) {
        if (at == text || at[-1] == '\n')
            return at + strlen(BLOCK_ENDS);
    }
    return NULL;
}
