/* Host and guest share one serial port, the link, but many shell lines run at once. The
 * multiplexer gives each a socket of its own, its channel, and moves frames between those and
 * the link, taking the channels in turn. Host and guest run the same loop. */
#pragma once

#include "microvm/wire/frame.h"

enum { MUX_MAX_CHANNELS = 128, MUX_IGNORED = -1, MUX_ANSWERED = -2, MUX_REFUSED = -3 };

/* Given a frame of no known channel, returns the socket of a new one, or else MUX_IGNORED,
 * MUX_ANSWERED to have FRAME_ACK sent, or MUX_REFUSED to have FRAME_CLOSE sent. */
typedef int mux_open_fn(const struct frame *frame);

/* Each connection to `listener` becomes a channel; so does what `open` returns. The host passes
 * only the first, so a guest can open nothing, and the guest only the second (and -1).
 * Returns when the link closes or carries something that is not a frame. One call at a time. */
void mux_run(int link, int listener, mux_open_fn *open);
