/* The records of one stream and of them all, which host_stream.c keeps and a stream's thread reads.
 */
#pragma once

#include "agent/copies/copy.h"
#include "agent/link/link.h"
#include "agent/streams/helpers.h"

#include <stdatomic.h>

struct host_streams {
    const struct controller_link *link;
    struct copies *copies;
    struct event *changed; /* made active when a stream has connected, or failed to, or ended */

    struct helpers *helpers; /* NULL if the program could not be read */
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
    struct helper_file *helper; /* for SOURCE_HELPER */
    json_t *order;              /* the reply to the claim */
    _Atomic enum stream_stage stage;
    atomic_bool copy_has_ended;
    char *failure; /* why it never connected */
    GThread *thread;
};
