#include "base/files.h"

#include <string.h>

const struct built_in_file *built_in_find(const struct built_in_file *table, const char *name)
{
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}
