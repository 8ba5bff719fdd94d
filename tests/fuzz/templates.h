/* For the targets that have an agent read a template. */
#pragma once

#include <stdlib.h>

#include "fuzz.h"

static char *templates_directory, *template_link;

static inline void remove_templates(void)
{
    unlink(template_link);
    rmdir(templates_directory);
}

/* A directory in which these bytes are the template "fuzzed", until the next call. */
static inline const char *fuzz_templates(const uint8_t *data, size_t size)
{
    const char *file = fuzz_file(data, size);

    if (!templates_directory) {
        templates_directory = g_dir_make_tmp("tenure-fuzz-XXXXXX", NULL);
        template_link = g_build_filename(templates_directory, "fuzzed.conf", NULL);
        g_assert(symlink(file, template_link) == 0 && atexit(remove_templates) == 0);
    }
    return templates_directory;
}
