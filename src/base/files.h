/* Files that the build puts inside a program, so that it runs from anywhere. */
#pragma once

#include <stddef.h>

/* Tables of these are in the order of their paths, and end with a NULL name. */
struct built_in_file {
    const char *name; /* without its directory */
    const char *text; /* followed by a NUL that size does not count */
    size_t size;
};

/* NULL if the table has no such file. */
const struct built_in_file *built_in_find(const struct built_in_file *table, const char *name);
