/* What the agent hands to a shim. A sandbox's own strings are part of it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "shim/spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Entries end in a NUL, and the seeds are lines. */
    g_autofree char *entries = g_memdup2(data, size);
    for (size_t i = 0; i < size; i++)
        if (entries[i] == '\n')
            entries[i] = '\0';

    int fd = open(fuzz_file((const uint8_t *)entries, size), O_RDONLY | O_CLOEXEC);
    if (spec_load(fd)) {
        char **arguments = spec_list("arg");
        g_assert(arguments[0] == spec_text("arg"));
        g_assert(spec_text("ttl_ms") || spec_number("ttl_ms", -1) == -1);
        free(arguments);
    }
    close(fd);
    return 0;
}
