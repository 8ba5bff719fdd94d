/* An exec's newest output, with the two streams in the order that they were read. A position counts
 * every byte ever added. */
#pragma once

#include "stream/frame.h"

enum { RECENT_BYTES = 256 << 10 };

struct recent_output {
    char bytes[RECENT_BYTES];
    uint8_t kinds[RECENT_BYTES]; /* of each byte */
    uint64_t end;
};

void recent_add(struct recent_output *recent, enum frame_kind kind, const char *bytes, size_t size);

/* The position of the oldest byte that is kept. */
uint64_t recent_start(const struct recent_output *recent);

/* Appends one frame of what follows *position, which is from the start to before the end, and moves
 * it on. */
void recent_append_frame(const struct recent_output *recent, uint64_t *position, GString *frames);
