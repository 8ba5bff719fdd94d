/* A request whose body or reply may be of any size: a file, a tree, a log. libtenure's client keeps
 * a request whole and shows no headers, so this drives one of its transfers directly. The caller
 * writes and reads at its own pace, and each call blocks, so only one piece is ever in memory. A
 * caught signal ends the request. It is sent at most once, to the first controller that takes it.
 */
#pragma once

#include <glib.h>

#include "client/transfer.h"

struct http_stream {
    struct tenure_reply reply; /* once it has ended; a status of 0 if it was cut */
    bool has_ended;

    struct transfer transfer;
    CURLM *multi;
    const struct endpoint *endpoint;
    size_t url, tries;
    int64_t silence_ms;
    bool has_headers;
    char *piece; /* last given to the reader */
    const char *unsent;
    size_t unsent_bytes;
    bool is_paused, has_body_ended;
};

/* The request's timeout_ms bounds each silence, and 0 is no bound. With `raw` the reply is for
 * http_stream_read, and otherwise it is JSON. The stream must not move, and must be closed. */
void http_stream_open(struct http_stream *stream, struct tenure_client *client,
                      const struct tenure_request *request);
void http_stream_close(struct http_stream *stream);

/* Makes it a PUT of that many bytes, or of -1 for any number. Call it straight after opening. */
void http_stream_upload(struct http_stream *stream, int64_t size);

/* Sends all of these bytes. False if the request has ended instead. */
bool http_stream_write(struct http_stream *stream, const void *bytes, size_t size);

/* Waits for the reply to begin. False if the request has failed instead. */
bool http_stream_await(struct http_stream *stream);

/* A header of the reply as a number in that base, or -1 if there is none. */
int64_t http_stream_number(struct http_stream *stream, const char *header, unsigned base);

/* The size of the reply's next piece, which lasts until the next call. 0 at the reply's proper end,
 * and -1 if the request has failed. */
ssize_t http_stream_read(struct http_stream *stream, const void **bytes);

/* Ends any upload, and waits for the rest of the reply. True if that is a whole 2xx. */
bool http_stream_finish(struct http_stream *stream);

typedef struct http_stream HttpStream;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpStream, http_stream_close)
