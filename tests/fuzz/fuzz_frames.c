/* A stream's frames. A controller must not care where they are cut. */
#include <fcntl.h>

#include "fuzz.h"
#include "stream/frame_io.h"

static GString *read_in_pieces(const uint8_t *data, size_t size, size_t piece_size)
{
    struct frame_reader reader = { FRAME_NEWS_MAX_BYTES };
    GString *found = g_string_new(NULL);
    enum frame_found last = FRAME_NONE_YET;

    for (size_t at = 0; at < size && last != FRAME_MALFORMED; at += piece_size) {
        const char *bytes = (const char *)data + at;
        for (size_t left = MIN(piece_size, size - at); left > 0 && last != FRAME_MALFORMED;) {
            struct frame_piece piece;
            last = frame_read(&reader, &bytes, &left, &piece);
            if (last == FRAME_FOUND && piece.message)
                frame_append_message(found, piece.kind, piece.message);
            for (size_t i = 0; last == FRAME_FOUND && i < piece.size; i++)
                g_string_append_c(g_string_append_c(found, (char)piece.kind), piece.bytes[i]);
        }
    }
    frame_reader_clear(&reader);
    return found;
}

/* A request, and then its input. */
static void read_as_helper(const uint8_t *data, size_t size)
{
    int fd = open(fuzz_file(data, size), O_RDONLY | O_CLOEXEC);
    const void *bytes;

    json_decref(frame_await_message(fd));
    for (ssize_t got; (got = frame_await_input(fd, &bytes)) >= 0;)
        g_assert(memcmp(bytes, data + lseek(fd, 0, SEEK_CUR) - got, (size_t)got) == 0);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_whole_and_cut(read_in_pieces, data, size);
    read_as_helper(data, size);
    return 0;
}
