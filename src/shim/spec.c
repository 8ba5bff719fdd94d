#include "shim/spec.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static char *entries;
static char *entries_end;

bool spec_load(int fd)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return false;
    char *mapped = mmap(NULL, file.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return false;
    if (entries)
        munmap(entries, entries_end - entries);
    entries = mapped;
    entries_end = entries + file.st_size;
    return entries_end[-1] == '\0';
}

/* The value that follows previous, or with NULL the first. */
static char *next_value(const char *key, char *previous)
{
    size_t length = strlen(key);
    char *entry = previous ? previous + strlen(previous) + 1 : entries;
    for (; entry < entries_end; entry += strlen(entry) + 1) {
        if (strncmp(entry, key, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    }
    return NULL;
}

const char *spec_text(const char *key)
{
    return next_value(key, NULL);
}

int64_t spec_number(const char *key, int64_t fallback)
{
    const char *text = spec_text(key);
    return text ? strtoll(text, NULL, 10) : fallback;
}

char **spec_list(const char *key)
{
    size_t count = 0;
    for (char *value = NULL; (value = next_value(key, value));)
        count++;

    char **list = calloc(count + 2, sizeof *list);
    if (!list)
        _exit(EXIT_FAILURE);
    count = 0;
    for (char *value = NULL; (value = next_value(key, value));)
        list[count++] = value;
    return list;
}
