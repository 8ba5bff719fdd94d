/* Reads server-sent events whose data is JSON: the form in which the controller streams an
 * exec's output and the fleet's events. The network cuts a stream anywhere, so this gathers the
 * pieces into lines, and calls back once for each whole event. */
#pragma once

#include <glib.h>
#include <jansson.h>

struct event_stream {
    /* name is "" for an event that has none; data is NULL if it is not JSON. */
    void (*handle)(void *context, const char *name, json_t *data);
    void *context;
    GString *line;
    char *name, *data;
};

/* Fits tenure_request's stream, with an event_stream as the context. */
void event_stream_feed(void *stream, const char *bytes, size_t size);

/* Forgets an unfinished event. The stream can be fed again. */
void event_stream_clear(struct event_stream *stream);
