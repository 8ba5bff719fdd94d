/* The streams that the agent serves itself, from outside the sandbox, so that they work while it is
 * paused. Each writes frames to a blocking socket, and returns when it is done or that is closed.
 */
#pragma once

#include "agent/streams/record.h"

void feed_log(const struct host_stream *stream, int fd);
void feed_stats(const struct host_stream *stream, int fd);

/* The file of the copy's that an order for a log asks for. */
const char *feed_log_name(const json_t *order);
