#include "cli/streams/progress.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

#define CLEAR_LINE "\r\033[K"

enum { REDRAW_MS = 100 };

void progress_start(struct progress *progress, int64_t total_bytes)
{
    *progress = (struct progress){
        .total_bytes = total_bytes,
        .began_ms = monotonic_ms(),
        .is_shown = isatty(STDERR_FILENO) && g_strcmp0(getenv("TERM"), "dumb") != 0,
    };
}

void progress_add(struct progress *progress, int64_t bytes)
{
    int64_t now_ms = monotonic_ms();
    progress->done_bytes += bytes;
    if (!progress->is_shown || now_ms - progress->drawn_at_ms < REDRAW_MS)
        return;
    progress->drawn_at_ms = now_ms;
    double done_mb = (double)progress->done_bytes / (1 << 20);
    double total_mb = MAX((double)progress->total_bytes / (1 << 20), done_mb);
    double rate = done_mb * 1000 / (double)MAX(now_ms - progress->began_ms, REDRAW_MS);
    if (progress->total_bytes > 0)
        fprintf(stderr, CLEAR_LINE "%3.0f%%  %.1f of %.1f MB  %.1f MB/s", 100 * done_mb / total_mb,
                done_mb, total_mb, rate);
    else
        fprintf(stderr, CLEAR_LINE "%.1f MB  %.1f MB/s", done_mb, rate);
}

void progress_end(struct progress *progress)
{
    if (progress->is_shown && progress->drawn_at_ms)
        fputs(CLEAR_LINE, stderr);
    progress->is_shown = false;
}
