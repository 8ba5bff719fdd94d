/* What this host can say about disk: how much it has, and whether it can hold a sandbox to its
 * share. That takes a loop device or FUSE, which many hosts lack, so it is tried once with the
 * shim's own code (shim/disk.h). */
#pragma once

#include "agent/drivers/tools.h"
#include "agent/options.h"

#include <stdint.h>

/* The size of the file system that holds the directory, less what it keeps for root. */
int64_t disk_size_mb(const char *directory);

enum disk_means { DISK_UNLIMITED, DISK_BY_LOOP, DISK_BY_SERVICE, DISK_BY_FUSE };

/* The fastest that works, which it logs. It tries each under `scratch`, where it leaves
 * directories. Forks, so call it before there are threads. */
enum disk_means disk_find_means(const struct agent_options *options, const struct tools *tools,
                                const char *scratch);
