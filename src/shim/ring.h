/* A sandbox's log. A workload may write without end and must not fill the host's disk, so only
 * the newest bytes are kept, in one file of bounded size: a count of all bytes ever written,
 * then a ring. The sandbox's init writes it, and the agent may read it meanwhile with no lock. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { RING_KEPT_BYTES = 1024 * 1024, RING_WRITE_MAX_BYTES = 16 * 1024 };

struct ring {
    int fd;
    uint64_t written;
};

/* At most RING_WRITE_MAX_BYTES. What the disk has no room for is dropped. */
void ring_write(struct ring *ring, const char *bytes, size_t size);

/* Copies the newest bytes, at most size and RING_KEPT_BYTES, and says how many. */
size_t ring_read(int fd, char *bytes, size_t size);

/* Copies from a position, which counts every byte ever written, and says how many. -1 if that
 * position is no longer kept. */
ssize_t ring_read_from(int fd, uint64_t position, char *bytes, size_t size);

/* The position of the oldest byte that is kept. */
uint64_t ring_oldest(int fd);

/* How many bytes it has ever been given, kept or not. */
uint64_t ring_written(int fd);
