/* What a stream is joined to on the host: something that speaks frames on a socket. */
#pragma once

#include "agent/streams/record.h"

struct source {
    int fd; /* does not block; -1 if it could not be started, or has been closed */

    /* For tenure-helper. */
    int shim;   /* closing it kills the helper */
    int errors; /* its standard error */
    bool shim_is_gone;

    GThread *thread; /* for the rest */
};

void source_open(struct source *source, const struct host_stream *stream);

/* The message of an error, for a source that ended before its last frame. May wait a second. */
json_t *source_explain(struct source *source);

/* Can be repeated. */
void source_close(struct source *source);
