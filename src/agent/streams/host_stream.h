/* The host's end of streams. A stream is a command whose bytes bypass the database: once it is
 * claimed, the agent dials the controller that holds the client, and joins that connection to a
 * source. The source is tenure-helper inside the sandbox, or the agent itself for logs and
 * statistics. Each stream has a thread, so that no transfer delays the event loop. */
#pragma once

#include "agent/copies/copy.h"
#include "agent/link/link.h"

#include <stdatomic.h>

struct host_streams {
    const struct controller_link *link;
    struct copies *copies;
    struct event *changed; /* made active when a stream has connected, or failed to, or ended */

    int helper; /* the program, sealed in memory; -1 if it could not be read */
    GQueue open;
    struct event *news;
    int stop_fd;
};

enum stream_source { SOURCE_HELPER, SOURCE_LOG, SOURCE_STATS };
enum stream_stage { STREAM_DIALLING, STREAM_CONNECTED, STREAM_OVER };

/* Its thread reads what is above `stage`, and the loop may read `failure` once that has moved. */
struct host_stream {
    const struct host_streams *streams;
    enum stream_source source;
    char *id, *sandbox_id, *directory, *url;
    int64_t fencing_token;
    json_t *order; /* the reply to the claim */
    _Atomic enum stream_stage stage;
    atomic_bool copy_has_ended;
    char *failure; /* why it never connected */
    GThread *thread;
};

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
