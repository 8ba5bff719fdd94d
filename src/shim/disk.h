/* A sandbox's disk: a file system of its own in a sparse file, so that it fills up at its size
 * whatever the host's file system is. Root mounts it through a loop device. Nobody else may mount
 * a block device, so another user has fuse2fs serve it, which is slower. Either way it is mounted
 * only in the caller's mount namespace, and goes with that. */
#pragma once

#include <stdint.h>

struct disk {
    const char *directory;
    int64_t size_mb;
    const char *mke2fs;
    const char *fuse2fs; /* NULL for a loop device */
};

/* Covers the directory with an empty disk of the same owner, or exits. The caller is the first
 * process of a PID namespace, so that fuse2fs ends with it. */
void disk_mount(const struct disk *disk);
