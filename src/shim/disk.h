/* A sandbox's disk: a file system of its own in a sparse file, so that it fills up at its size
 * whatever the host's file system is. It is mounted only in the sandbox's mount namespace, and goes
 * with that.
 *
 * Only root may mount it through a loop device. Another user asks a small service of root's to do
 * that, or else has fuse2fs serve it, which is much slower. */
#pragma once

#include <stdint.h>

/* With neither of the last two, the caller is root. */
struct disk {
    const char *directory;
    int64_t size_mb;
    const char *mke2fs;
    const char *service; /* the socket on which disk_serve answers */
    const char *fuse2fs;
};

/* Covers the directory with an empty disk of the same owner, or exits. The caller is the first
 * process of a PID namespace, so that fuse2fs ends with it. */
void disk_mount(const struct disk *disk);

/* The service, for one connection on standard input. It takes a size and nothing else, and answers
 * with a mount that the caller owns. The file behind it has no name, so no caller can feed the
 * kernel a forged file system; it takes its room from the current directory's. */
_Noreturn void disk_serve(void);
