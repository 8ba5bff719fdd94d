/* A file that appears under its name whole, or not at all. Until then it has no name, so even a
 * process that is killed leaves nothing behind. A file system that cannot do that gets a hidden
 * name instead, which only whole_file_close removes. Failures are in errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct whole_file {
    int fd; /* to write to */
    int directory;
    char hidden_name[sizeof ".tenure-0123456789abcdef"];
    bool is_named;
};

/* The directory must stay open. Close the file either way. */
bool whole_file_open(struct whole_file *file, int directory);

/* Replaces whatever has that name, a symbolic link included, and does not follow it. */
bool whole_file_commit(struct whole_file *file, const char *name, mode_t mode);

/* Leaves errno as it was. */
void whole_file_close(struct whole_file *file);

/* Makes a link in the same way, so that a failure leaves what had that name. It is a hard link to
 * `target` in target_directory, or a symbolic one if that is -1. */
bool whole_file_link(int target_directory, const char *target, int directory, const char *name);
