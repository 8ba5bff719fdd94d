#include "helper/typist.h"

#include "shim/protocol.h"

#include <glib.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

enum { PIECE_BYTES = 4096, PAUSE_MIN_MS = 5, PAUSE_MAX_MS = 500 };

void typist_start(struct typist *typist, int file)
{
    *typist = (struct typist){ .file = file, .pause_ms = PAUSE_MIN_MS };
}

static void type_piece(struct typist *typist, int terminal, int64_t now_ms)
{
    char bytes[PIECE_BYTES];
    ssize_t got = pread(typist->file, bytes, sizeof bytes, typist->offset);
    if (got <= 0) {
        close_fd(&typist->file);
        typist->end_at_ms = now_ms;
        return;
    }
    ssize_t done = write(terminal, bytes, (size_t)got);
    typist->offset += MAX(done, 0);
}

void typist_type(struct typist *typist, int terminal, int far_end, int64_t now_ms)
{
    if (typist->file >= 0)
        type_piece(typist, terminal, now_ms);
    if (!typist->end_at_ms || now_ms < typist->end_at_ms)
        return;
    if (poll(&(struct pollfd){ far_end, POLLIN }, 1, 0) == 0)
        type_end_of_file(terminal);
    typist->end_at_ms = now_ms + typist->pause_ms;
    typist->pause_ms = MIN(2 * typist->pause_ms, PAUSE_MAX_MS);
}

void typist_stop(struct typist *typist)
{
    close_fd(&typist->file);
    typist->end_at_ms = 0;
}

void type_end_of_file(int terminal)
{
    struct termios modes;
    if (tcgetattr(terminal, &modes) == 0)
        (void)!write(terminal, &modes.c_cc[VEOF], 1);
}
