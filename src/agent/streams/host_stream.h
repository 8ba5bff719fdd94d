/* The host's end of streams. A stream is a command whose bytes bypass the database: once it is
 * claimed, the agent dials the controller that holds the client, and joins that connection to a
 * source. The source is tenure-helper inside the sandbox, or the agent itself for logs and
 * statistics. Each stream has a thread, so that no transfer delays the event loop. */
#pragma once

#include "agent/streams/record.h"

/* The first three fields must be set. */
void host_streams_open(struct host_streams *streams);

/* Call when copies may have changed. */
void host_streams_review(struct host_streams *streams);

/* Has each stream tell its client that the agent is stopping, and end. */
void host_streams_interrupt(struct host_streams *streams);

/* Interrupts them, and waits. */
void host_streams_close(struct host_streams *streams);

/* NULL if that copy can serve the source, and otherwise what it lacks. */
const char *host_streams_lack(const struct host_streams *streams, const struct copy *copy,
                              enum stream_source source, const json_t *order);

/* NULL if the host has no room for another. The caller gives the stream up with host_stream_unref,
 * which does not end it. */
struct host_stream *host_stream_start(struct host_streams *streams, const struct copy *copy,
                                      enum stream_source source, const char *id,
                                      const json_t *order);
void host_stream_unref(struct host_stream *stream);
