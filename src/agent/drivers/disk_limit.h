/* What this host can say about disk: how much it has, and whether it can hold a sandbox to its
 * share. That takes a loop device or FUSE, which many hosts lack, so it is tried once with the
 * shim's own code (shim/disk.h). */
#pragma once

#include "agent/drivers/tools.h"

#include <stdbool.h>
#include <stdint.h>

/* The size of the file system that holds the directory, less what it keeps for root. */
int64_t disk_size_mb(const char *directory);

/* Makes a small disk under `scratch`, where it leaves a directory, and logs the outcome. Forks, so
 * call it before there are threads. */
bool disk_limit_works(bool bubblewrap, const struct tools *tools, const char *scratch);
