#include "shim/ring.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Bytes are written before the count that covers them. The ring is larger than what it keeps by one
 * write, so a write in progress never overwrites bytes that a reader still wants. */
enum { HEADER_BYTES = sizeof(uint64_t), CAPACITY_BYTES = RING_KEPT_BYTES + RING_WRITE_MAX_BYTES };

static off_t offset_of(uint64_t position)
{
    return (off_t)(HEADER_BYTES + position % CAPACITY_BYTES);
}

static size_t before_wrap(uint64_t position, size_t size)
{
    return MIN(size, CAPACITY_BYTES - position % CAPACITY_BYTES);
}

void ring_write(struct ring *ring, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t done =
            pwrite(ring->fd, bytes, before_wrap(ring->written, size), offset_of(ring->written));
        if (done <= 0)
            return;
        ring->written += done;
        if (pwrite(ring->fd, &ring->written, HEADER_BYTES, 0) < 0)
            return;
        bytes += done;
        size -= done;
    }
}

uint64_t ring_written(int fd)
{
    uint64_t written;
    return pread(fd, &written, HEADER_BYTES, 0) == HEADER_BYTES ? written : 0;
}

uint64_t ring_oldest(int fd)
{
    uint64_t written = ring_written(fd);
    return written - MIN(written, RING_KEPT_BYTES);
}

ssize_t ring_read_from(int fd, uint64_t position, char *bytes, size_t size)
{
    uint64_t end = ring_written(fd);
    size = before_wrap(position, MIN(size, end - MIN(end, position)));
    ssize_t got = size ? pread(fd, bytes, size, offset_of(position)) : 0;
    return position < ring_oldest(fd) ? -1 : MAX(got, 0);
}

size_t ring_read(int fd, char *bytes, size_t size)
{
    uint64_t end = ring_written(fd);
    uint64_t start = end - MIN(end, MIN(size, RING_KEPT_BYTES));
    for (uint64_t at = start; at < end;) {
        ssize_t got = pread(fd, bytes + (at - start), before_wrap(at, end - at), offset_of(at));
        if (got <= 0)
            return 0;
        at += got;
    }

    /* The writer may have overtaken the oldest bytes meanwhile. */
    uint64_t oldest = ring_oldest(fd);
    uint64_t intact = MIN(end, MAX(start, oldest));
    memmove(bytes, bytes + (intact - start), end - intact);
    return end - intact;
}
