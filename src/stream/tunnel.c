#include "stream/tunnel.h"

#include <llhttp.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "http/address.h"

enum { ANSWER_MAX_BYTES = 64 << 10, KEEPALIVE_SECONDS = 20 };

static char *url_part(const char *url, CURLUPart part)
{
    CURLU *parsed = curl_url();
    char *text = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parsed, part, &text, CURLU_DEFAULT_PORT);
    char *copy = g_strdup(text ? text : "");
    curl_free(text);
    curl_url_cleanup(parsed);
    return copy;
}

static bool is_loopback(const char *url)
{
    struct address address;
    g_autofree char *host = url_part(url, CURLUPART_HOST);
    return address_parse(host, &address) && address_is_loopback(&address);
}

bool tunnel_is_private(const char *url)
{
    g_autofree char *scheme = url_part(url, CURLUPART_SCHEME);
    return g_str_equal(scheme, "https") || (g_str_equal(scheme, "http") && is_loopback(url));
}

static bool fail(struct tunnel *tunnel, const char *words)
{
    tunnel->status = 0;
    tunnel->error = g_strdup(words);
    return false;
}

static void set_options(CURL *easy, const struct tunnel_request *request)
{
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, is_loopback(request->url) ? "*" : NULL);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)request->connect_ms);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or giving up waits for a name's lookup */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
    if (request->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(easy, CURLOPT_CAINFO, request->ca_file);
    }
}

static bool connect_to(struct tunnel *tunnel, const struct tunnel_request *request)
{
    char words[CURL_ERROR_SIZE] = "";
    struct curl_waitfd stop = { request->stop_fd, CURL_WAIT_POLLIN };
    int running = 1;

    set_options(tunnel->easy, request);
    curl_easy_setopt(tunnel->easy, CURLOPT_ERRORBUFFER, words);
    curl_multi_add_handle(tunnel->multi, tunnel->easy);
    while (curl_multi_perform(tunnel->multi, &running) == CURLM_OK && running && !stop.revents)
        curl_multi_poll(tunnel->multi, &stop, stop.fd >= 0, (int)request->connect_ms, NULL);
    curl_easy_setopt(tunnel->easy, CURLOPT_ERRORBUFFER, NULL);

    const CURLMsg *done = curl_multi_info_read(tunnel->multi, &running);
    if (!done)
        return fail(tunnel, "it was interrupted");
    if (done->data.result != CURLE_OK)
        return fail(tunnel, *words ? words : curl_easy_strerror(done->data.result));
    return curl_easy_getinfo(tunnel->easy, CURLINFO_ACTIVESOCKET, &tunnel->fd) == CURLE_OK ||
           fail(tunnel, "the connection was lost");
}

static bool await(struct tunnel *tunnel, short event, int stop_fd, int64_t until_ms)
{
    struct pollfd watched[] = { { tunnel->fd, event }, { stop_fd, POLLIN } };
    int64_t left_ms = until_ms - monotonic_ms();
    if (left_ms <= 0 || poll(watched, 2, (int)left_ms) == 0)
        return fail(tunnel, "it did not answer in time");
    return !watched[1].revents || fail(tunnel, "it was interrupted");
}

static bool ask(struct tunnel *tunnel, const struct tunnel_request *request, int64_t until_ms)
{
    g_autofree char *host = url_part(request->url, CURLUPART_HOST);
    g_autofree char *port = url_part(request->url, CURLUPART_PORT);
    g_autofree char *prefix = url_part(request->url, CURLUPART_PATH);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(
        text, "GET %s%s HTTP/1.1\r\nHost: %s:%s\r\nConnection: Upgrade\r\nUpgrade: %s\r\n",
        g_str_equal(prefix, "/") ? "" : prefix, request->path, host, port, request->protocol);
    if (request->token && *request->token)
        g_string_append_printf(text, "Authorization: Bearer %s\r\n", request->token);
    g_string_append_printf(text, "%s\r\n", request->headers ? request->headers : "");

    for (size_t sent = 0; sent < text->len;) {
        ssize_t done = tunnel_write(tunnel, text->str + sent, text->len - sent);
        if (done == TUNNEL_CLOSED)
            return fail(tunnel, "it closed the connection");
        if (done == TUNNEL_WAIT && !await(tunnel, POLLOUT, request->stop_fd, until_ms))
            return false;
        sent += (size_t)MAX(done, 0);
    }
    return true;
}

static int on_head_text(llhttp_t *parser, const char *bytes, size_t size)
{
    g_string_append_len(((struct tunnel *)parser->data)->head, bytes, (gssize)size);
    return 0;
}

static int on_name_end(llhttp_t *parser)
{
    return on_head_text(parser, ": ", 2);
}

static int on_value_end(llhttp_t *parser)
{
    return on_head_text(parser, "\n", 1);
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    g_string_append_len(((struct tunnel *)parser->data)->body, bytes, (gssize)size);
    return 0;
}

static int on_answer(llhttp_t *parser)
{
    ((struct tunnel *)parser->data)->status = parser->status_code;
    return HPE_PAUSED;
}

static bool hear(struct tunnel *tunnel, int stop_fd, int64_t until_ms)
{
    static const llhttp_settings_t settings = {
        .on_header_field = on_head_text,
        .on_header_field_complete = on_name_end,
        .on_header_value = on_head_text,
        .on_header_value_complete = on_value_end,
        .on_body = on_body,
        .on_message_complete = on_answer,
    };
    llhttp_t parser;
    char bytes[4096];

    llhttp_init(&parser, HTTP_RESPONSE, &settings);
    parser.data = tunnel;
    for (size_t total = 0; total < ANSWER_MAX_BYTES;) {
        ssize_t got = tunnel_read(tunnel, bytes, sizeof bytes);
        if (got == TUNNEL_WAIT && !await(tunnel, POLLIN, stop_fd, until_ms))
            return false;
        if (got == TUNNEL_CLOSED) {
            llhttp_finish(&parser);
            return tunnel->status || fail(tunnel, "it closed the connection");
        }
        llhttp_errno_t result = got > 0 ? llhttp_execute(&parser, bytes, (size_t)got) : HPE_OK;
        if (result == HPE_PAUSED) {
            const char *rest = llhttp_get_error_pos(&parser);
            g_string_append_len(tunnel->early, rest, bytes + got - rest);
            return true;
        }
        if (result != HPE_OK)
            break;
        total += (size_t)MAX(got, 0);
    }
    return fail(tunnel, "its answer is not a controller's");
}

bool tunnel_open(struct tunnel *tunnel, const struct tunnel_request *request)
{
    *tunnel = (struct tunnel){
        .fd = -1,
        .head = g_string_new(NULL),
        .body = g_string_new(NULL),
        .multi = curl_multi_init(),
        .easy = curl_easy_init(),
        .early = g_string_new(NULL),
    };
    if (!tunnel->multi || !tunnel->easy)
        return fail(tunnel, "there is no memory or descriptor left");
    if (!connect_to(tunnel, request))
        return false;
    int64_t until_ms = monotonic_ms() + request->answer_ms;
    return ask(tunnel, request, until_ms) && hear(tunnel, request->stop_fd, until_ms) &&
           tunnel->status == 101;
}

void tunnel_close(struct tunnel *tunnel)
{
    curl_multi_remove_handle(tunnel->multi, tunnel->easy);
    curl_easy_cleanup(tunnel->easy);
    curl_multi_cleanup(tunnel->multi);
    g_string_free(tunnel->head, TRUE);
    g_string_free(tunnel->body, TRUE);
    g_string_free(tunnel->early, TRUE);
    g_free(tunnel->error);
}

/* Over TLS each call to libcurl gives one record at most, so this goes on while they are full. */
ssize_t tunnel_read(struct tunnel *tunnel, void *bytes, size_t size)
{
    size_t total = MIN(size, tunnel->early->len), got = 0;
    if (total > 0) {
        memcpy(bytes, tunnel->early->str, total);
        g_string_erase(tunnel->early, 0, (gssize)total);
        return (ssize_t)total;
    }
    CURLcode result;
    do {
        result = curl_easy_recv(tunnel->easy, (char *)bytes + total, size - total, &got);
        total += result == CURLE_OK ? got : 0;
    } while (result == CURLE_OK && got == CURL_MAX_WRITE_SIZE && total < size);
    return total > 0 ? (ssize_t)total : result == CURLE_AGAIN ? TUNNEL_WAIT : TUNNEL_CLOSED;
}

ssize_t tunnel_write(struct tunnel *tunnel, const void *bytes, size_t size)
{
    size_t sent = 0;
    CURLcode result = curl_easy_send(tunnel->easy, bytes, size, &sent);
    return result == CURLE_OK ? (ssize_t)sent : result == CURLE_AGAIN ? TUNNEL_WAIT : TUNNEL_CLOSED;
}
