#include "stream/frame_io.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

bool write_all(int fd, const void *bytes, size_t size)
{
    for (const char *at = bytes, *end = at + size; at < end;) {
        ssize_t done = write(fd, at, (size_t)(end - at));
        if (done < 0 && errno != EINTR)
            return false;
        at += MAX(done, 0);
    }
    return true;
}

static bool read_all(int fd, void *bytes, size_t size)
{
    for (char *at = bytes, *end = at + size; at < end;) {
        ssize_t got = read(fd, at, (size_t)(end - at));
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        at += MAX(got, 0);
    }
    return true;
}

static bool write_one(int fd, enum frame_kind kind, const char *bytes, size_t size)
{
    uint8_t header[FRAME_HEADER_BYTES];
    frame_put_header(header, kind, size);
    struct iovec parts[] = { { header, sizeof header }, { (void *)bytes, size } };
    ssize_t written = writev(fd, parts, 2);
    size_t done = (size_t)MAX(written, 0);
    size_t of_header = MIN(done, sizeof header);
    return write_all(fd, header + of_header, sizeof header - of_header) &&
           write_all(fd, bytes + (done - of_header), size - (done - of_header));
}

bool frame_write(int fd, enum frame_kind kind, const void *bytes, size_t size)
{
    size_t done = 0;
    do {
        size_t piece = MIN(size - done, FRAME_DATA_MAX_BYTES);
        if (!write_one(fd, kind, (const char *)bytes + done, piece))
            return false;
        done += piece;
    } while (done < size);
    return true;
}

bool frame_write_message(int fd, enum frame_kind kind, json_t *message)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    frame_append_message(bytes, kind, message);
    return write_all(fd, bytes->str, bytes->len);
}

json_t *frame_await_message(int fd)
{
    uint8_t header[FRAME_HEADER_BYTES];
    while (read_all(fd, header, sizeof header) && frame_size(header) <= FRAME_REQUEST_MAX_BYTES) {
        g_autofree char *text = g_malloc(frame_size(header) + 1);
        if (!read_all(fd, text, frame_size(header)))
            break;
        if (header[0] == FRAME_MESSAGE)
            return json_loadb(text, frame_size(header), 0, NULL);
    }
    return NULL;
}

ssize_t frame_await_input(int fd, const void **bytes)
{
    static char data[FRAME_DATA_MAX_BYTES];
    uint8_t header[FRAME_HEADER_BYTES];
    *bytes = data;
    while (read_all(fd, header, sizeof header) && frame_size(header) <= sizeof data &&
           read_all(fd, data, frame_size(header))) {
        if (header[0] == FRAME_INPUT)
            return (ssize_t)frame_size(header);
    }
    return -1;
}
