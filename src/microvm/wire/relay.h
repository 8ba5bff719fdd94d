/* Carries a shell's three standard streams over a channel. Each end runs one relay: the host
 * reads stream 0 and writes the others, and the guest does the opposite. */
#pragma once

#include "microvm/wire/frame.h"

enum { RELAY_STREAMS = 3 };

struct relay_stream {
    int descriptor;    /* -1 once it has ended */
    bool is_source;    /* read here, and written at the other end */
    bool is_busy;      /* a source awaits its acknowledgement; a sink has bytes to write */
    size_t bytes_left; /* a source reads no more than this */
    char buffer[FRAME_MAX_BYTES];
    size_t buffered_bytes;
    size_t written_bytes;
};

struct stream_relay {
    int channel;
    struct relay_stream streams[RELAY_STREAMS];
    int exit_code;
};

enum relay_event { RELAY_MOVED, RELAY_WOKEN, RELAY_EXITED, RELAY_TERMINATE, RELAY_CLOSED };

void relay_add_source(struct stream_relay *relay, int number, int descriptor);
void relay_add_sink(struct stream_relay *relay, int number, int descriptor);

/* Waits until something can move, and moves it. RELAY_WOKEN means that `wake` (or -1) is readable,
 * RELAY_EXITED that the other end has sent `exit_code`, and RELAY_TERMINATE that it has sent
 * FRAME_TERMINATE. */
enum relay_event relay_step(struct stream_relay *relay, int wake);

/* Limits each source, which must be a pipe, to the bytes that are in it now. */
void relay_limit_to_written(struct stream_relay *relay);

/* True once every source has ended or met its limit, and the other end has passed it all on. */
bool relay_is_flushed(const struct stream_relay *relay);
