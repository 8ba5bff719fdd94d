#include "helper/recent.h"

#include <string.h>

void recent_add(struct recent_output *recent, enum frame_kind kind, const char *bytes, size_t size)
{
    while (size > 0) {
        size_t at = recent->end % RECENT_BYTES, piece = MIN(size, RECENT_BYTES - at);
        memcpy(recent->bytes + at, bytes, piece);
        memset(recent->kinds + at, (int)kind, piece);
        recent->end += piece;
        bytes += piece;
        size -= piece;
    }
}

uint64_t recent_start(const struct recent_output *recent)
{
    return recent->end - MIN(recent->end, RECENT_BYTES);
}

void recent_append_frame(const struct recent_output *recent, uint64_t *position, GString *frames)
{
    size_t at = *position % RECENT_BYTES;
    size_t size = MIN(MIN(recent->end - *position, RECENT_BYTES - at), FRAME_DATA_MAX_BYTES);
    const uint8_t *kinds = recent->kinds + at;
    const uint8_t *other =
        memchr(kinds, *kinds == FRAME_STDOUT ? FRAME_STDERR : FRAME_STDOUT, size);
    size = other ? (size_t)(other - kinds) : size;

    uint8_t header[FRAME_HEADER_BYTES];
    frame_put_header(header, *kinds, size);
    g_string_append_len(frames, (char *)header, sizeof header);
    g_string_append_len(frames, recent->bytes + at, (gssize)size);
    *position += size;
}
