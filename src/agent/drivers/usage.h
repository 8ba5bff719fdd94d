/* What a running copy uses. It reads only files, so any thread may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct copy_usage {
    double cpu_seconds; /* since it started */
    int64_t memory_bytes, disk_bytes, processes;
};

/* directory is the copy's, and cgroup_root is the agent's --cgroup or NULL. False if the copy has
 * no processes. Counting the disk can be slow, so it is left 0 unless with_disk. */
bool usage_read(const char *directory, const char *cgroup_root, bool with_disk,
                struct copy_usage *usage);

/* What the files below a directory take of its file system. It can be slow. */
int64_t usage_bytes_under(const char *directory);
