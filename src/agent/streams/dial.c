#include "agent/streams/dial.h"

#include "base/clock.h"
#include "stream/frame.h"

#include <string.h>

enum { WITHIN_MS = 10000, EACH_WITHIN_MS = 4000, ROUNDS = 12 };

/* Gives the status of the answer, or 0; *why then says what went wrong. */
static int try_url(const struct host_stream *stream, const char *url, struct tunnel *tunnel,
                   char **why)
{
    const char *ca_file = stream->streams->link->endpoint->ca_file;
    g_autofree char *path = g_strconcat("/v1/streams/", stream->id, NULL);
    struct tunnel_request request = {
        .url = url,
        .path = path,
        .ca_file = ca_file && *ca_file ? ca_file : NULL,
        .token = field_text(stream->order, "ticket"),
        .protocol = STREAM_PROTOCOL,
        .connect_ms = EACH_WITHIN_MS,
        .answer_ms = EACH_WITHIN_MS,
        .stop_fd = stream->streams->stop_fd,
    };
    if (tunnel_open(tunnel, &request))
        return tunnel->status;

    int status = tunnel->status;
    g_free(*why);
    if (status == 404)
        *why = g_strdup_printf("%s led to another controller; give each its --advertise-url", url);
    else if (status)
        *why = g_strdup_printf("%s answered %d; a proxy there must pass Upgrade on", url, status);
    else
        *why = g_strdup_printf("%s: %s", url, tunnel->error);
    tunnel_close(tunnel);
    return status;
}

/* The one that is in use comes first. */
static GStrv own_urls(const struct host_stream *stream)
{
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();
    g_auto(GStrv) given = g_strsplit_set(stream->streams->link->endpoint->urls, ", \t\r\n", 0);
    g_strv_builder_add(urls, stream->url);
    for (char **url = given; *url; url++) {
        while (g_str_has_suffix(*url, "/"))
            (*url)[strlen(*url) - 1] = '\0';
        if (**url && !g_str_equal(*url, stream->url))
            g_strv_builder_add(urls, *url);
    }
    return g_strv_builder_end(urls);
}

static bool try_own_urls(const struct host_stream *stream, struct tunnel *tunnel, char **why)
{
    int64_t until_ms = monotonic_ms() + WITHIN_MS;
    g_auto(GStrv) urls = own_urls(stream);
    for (int round = 0; round < ROUNDS; round++) {
        for (char **url = urls; *url && monotonic_ms() < until_ms; url++) {
            int status = **url ? try_url(stream, *url, tunnel, why) : 0;
            if (status == 101)
                return true;
            if (status != 404)
                **url = '\0';
        }
    }
    return false;
}

char *dial_controller(const struct host_stream *stream, struct tunnel *tunnel)
{
    const char *named = field_text(stream->order, "url");
    g_autofree char *why_not_named = NULL, *why = NULL;
    if (named && !tunnel_is_private(named))
        why_not_named = g_strdup_printf("%s is neither https nor on loopback", named);
    else if (named && try_url(stream, named, tunnel, &why_not_named) == 101)
        return NULL;
    if (try_own_urls(stream, tunnel, &why))
        return NULL;
    return g_strconcat("the host cannot reach this controller for a stream: ",
                       why_not_named ? why_not_named : why, NULL);
}
