/* Moves a stream's bytes both ways until it is over, holding one buffer for each direction, so that
 * a slow reader slows the writer. Towards the controller it passes only whole frames. That lets it
 * put pings between them, and end with an error if the source dies in the middle of one. */
#pragma once

#include "agent/streams/source.h"
#include "stream/tunnel.h"

void pump_run(const struct host_stream *stream, struct tunnel *tunnel, struct source *source);
