/* One line on standard error that shows how far a copy has got. It is drawn only on a terminal, at
 * most ten times a second, and is rubbed out at the end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    int64_t total_bytes; /* about; -1 if it is not known */
    int64_t done_bytes, began_ms, drawn_at_ms;
    bool is_shown;
};

void progress_start(struct progress *progress, int64_t total_bytes);
void progress_add(struct progress *progress, int64_t bytes);

/* Call it before printing anything else. */
void progress_end(struct progress *progress);
