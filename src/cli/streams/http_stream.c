#include "cli/streams/http_stream.h"

#include <stdlib.h>
#include <string.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/signals.h"

/* libcurl may fill its buffer for receiving a hundred times before it returns. */
enum { RECEIVE_BYTES = 32 << 10, SEND_BYTES = 256 << 10, LOOK_EVERY_MS = 1000 };

static long status_of(const struct http_stream *stream)
{
    long status = 0;
    curl_easy_getinfo(stream->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static size_t on_header(char *line, size_t one, size_t size, void *argument)
{
    struct http_stream *stream = argument;
    if (size > 0 && (*line == '\r' || *line == '\n') && status_of(stream) >= 200)
        stream->has_headers = true;
    return one * size;
}

static size_t on_room(char *room, size_t one, size_t size, void *argument)
{
    struct http_stream *stream = argument;
    size = MIN(one * size, stream->unsent_bytes);
    stream->is_paused = size == 0 && !stream->has_body_ended;
    if (size == 0)
        return stream->is_paused ? CURL_READFUNC_PAUSE : 0;
    memcpy(room, stream->unsent, size);
    stream->unsent += size;
    stream->unsent_bytes -= size;
    return size;
}

static void dial(struct http_stream *stream)
{
    stream->tries++;
    if (!transfer_aim(&stream->transfer, &stream->endpoint->urls[stream->url], STREAM_CONNECT_MS) ||
        curl_multi_add_handle(stream->multi, stream->transfer.easy) != CURLM_OK)
        quit(EXIT_FAILURE, "out of memory");
}

void http_stream_open(struct http_stream *stream, struct tenure_client *client,
                      const struct tenure_request *request)
{
    *stream = (struct http_stream){ .multi = curl_multi_init(), .silence_ms = request->timeout_ms };
    stream->endpoint = endpoint_of(client, &stream->url);
    if (!stream->multi || !transfer_open(&stream->transfer, stream->endpoint, request))
        quit(EXIT_FAILURE, "out of memory");
    stream->transfer.streamed = request->raw;
    CURL *easy = stream->transfer.easy;
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, stream);
    dial(stream);
}

void http_stream_upload(struct http_stream *stream, int64_t size)
{
    CURL *easy = stream->transfer.easy;
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)SEND_BYTES);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_room);
    curl_easy_setopt(easy, CURLOPT_READDATA, stream);
}

void http_stream_close(struct http_stream *stream)
{
    if (!stream->multi)
        return;
    curl_multi_remove_handle(stream->multi, stream->transfer.easy);
    transfer_close(&stream->transfer);
    curl_multi_cleanup(stream->multi);
    tenure_reply_free(&stream->reply);
    free(stream->piece);
}

static void end(struct http_stream *stream, CURLcode result)
{
    stream->has_ended = true;
    transfer_judge(&stream->transfer, result, stream->endpoint->urls[stream->url].text,
                   &stream->reply);
}

static void take_result(struct http_stream *stream, CURLcode result)
{
    if (result == CURLE_OK || stream->transfer.sent ||
        stream->tries == stream->endpoint->url_count) {
        end(stream, result);
        return;
    }
    curl_multi_remove_handle(stream->multi, stream->transfer.easy);
    stream->url = (stream->url + 1) % stream->endpoint->url_count;
    dial(stream);
}

/* Works until the condition holds or the request ends. Only time spent here counts as silence. */
static void run_until(struct http_stream *stream, bool (*holds)(const struct http_stream *stream))
{
    int64_t began_ms = tenure_now_ms();
    if (stream->is_paused && !stream->has_ended) {
        stream->is_paused = false;
        curl_easy_pause(stream->transfer.easy, CURLPAUSE_CONT);
    }
    for (bool waits = false; !stream->has_ended && !holds(stream); waits = true) {
        struct curl_waitfd stop = { signals_fd(), CURL_WAIT_POLLIN };
        int count;
        if (waits)
            curl_multi_poll(stream->multi, &stop, stop.fd >= 0, LOOK_EVERY_MS, NULL);
        if (stop.revents)
            signals_take();
        if (interruption || curl_multi_perform(stream->multi, &count) != CURLM_OK) {
            end(stream, CURLE_ABORTED_BY_CALLBACK);
            return;
        }
        const CURLMsg *done = curl_multi_info_read(stream->multi, &count);
        if (done)
            take_result(stream, done->data.result);
        else if (stream->silence_ms && !holds(stream) &&
                 tenure_now_ms() - began_ms > stream->silence_ms)
            end(stream, CURLE_OPERATION_TIMEDOUT);
    }
}

static bool has_sent_all(const struct http_stream *stream)
{
    return stream->unsent_bytes == 0;
}

bool http_stream_write(struct http_stream *stream, const void *bytes, size_t size)
{
    stream->unsent = bytes;
    stream->unsent_bytes = size;
    run_until(stream, has_sent_all);
    return has_sent_all(stream);
}

static bool has_begun(const struct http_stream *stream)
{
    return stream->has_headers && status_of(stream) / 100 == 2;
}

bool http_stream_await(struct http_stream *stream)
{
    run_until(stream, has_begun);
    return has_begun(stream);
}

int64_t http_stream_number(struct http_stream *stream, const char *header, unsigned base)
{
    struct curl_header *found;
    gint64 number = -1;
    if (curl_easy_header(stream->transfer.easy, header, 0, CURLH_HEADER, -1, &found) == CURLHE_OK)
        g_ascii_string_to_signed(found->value, base, 0, G_MAXINT64, &number, NULL);
    return number;
}

static bool has_piece(const struct http_stream *stream)
{
    return transfer_has_piece(&stream->transfer);
}

ssize_t http_stream_read(struct http_stream *stream, const void **bytes)
{
    size_t size;
    free(g_steal_pointer(&stream->piece));
    run_until(stream, has_piece);
    if (!has_piece(stream))
        return stream->reply.status / 100 == 2 ? 0 : -1;
    *bytes = stream->piece = transfer_take(&stream->transfer, &size);
    return (ssize_t)size;
}

bool http_stream_finish(struct http_stream *stream)
{
    const void *rest;
    ssize_t size;
    stream->has_body_ended = true;
    while ((size = http_stream_read(stream, &rest)) > 0)
        continue;
    return size == 0;
}
