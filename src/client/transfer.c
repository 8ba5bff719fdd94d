#include "client/transfer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { REPLY_MAX_BYTES = 64 << 20, KEEPALIVE_SECONDS = 20 };

static size_t receive(char *bytes, size_t one, size_t size, void *argument)
{
    struct transfer *transfer = argument;
    size_t total = transfer->size + one * size;
    if (total > REPLY_MAX_BYTES)
        return 0;
    if (total >= transfer->capacity) {
        char *larger = realloc(transfer->bytes, 2 * total + 1);
        if (!larger)
            return 0;
        transfer->bytes = larger;
        transfer->capacity = 2 * total + 1;
    }
    memcpy(transfer->bytes + transfer->size, bytes, size);
    transfer->bytes[total] = '\0';
    transfer->size = total;
    return size;
}

/* libcurl calls this once it has a connection, with any tunnel and handshake done, just before it
 * writes the request. Its count of bytes sent would not do: that includes a proxy's CONNECT, and
 * some releases leave it at 0. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's */
static int note_sending(void *argument, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer;
    (void)local;
    (void)peer_port;
    (void)local_port;
    struct transfer *transfer = argument;
    transfer->sent = true;
    return CURL_PREREQFUNC_OK;
}

static bool add_header(struct transfer *transfer, const char *start, const char *value)
{
    char *line;
    if (asprintf(&line, "%s%s", start, value) < 0)
        return false;
    struct curl_slist *headers = curl_slist_append(transfer->headers, line);
    free(line);
    if (headers)
        transfer->headers = headers;
    return headers != NULL;
}

static bool set_headers(struct transfer *transfer, const char *token,
                        const struct tenure_request *request)
{
    const char *type = request->json ? "application/json" : "application/octet-stream";
    /* An empty Expect saves a round trip on large bodies. */
    return add_header(transfer, "Expect:", "") && add_header(transfer, "Content-Type: ", type) &&
           (!*token || add_header(transfer, "Authorization: Bearer ", token)) &&
           (!request->accept || add_header(transfer, "Accept: ", request->accept)) &&
           curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers) == CURLE_OK;
}

static bool set_bytes(CURL *easy, const void *bytes, size_t size)
{
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    return curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, bytes) == CURLE_OK;
}

static bool set_body(CURL *easy, const struct tenure_request *request)
{
    if (request->json) {
        char *text = json_dumps(request->json, JSON_COMPACT);
        bool set = text && set_bytes(easy, text, strlen(text));
        free(text);
        return set;
    }
    if (request->body)
        return set_bytes(easy, request->body, request->size);
    /* Proxies refuse a POST or PUT that has no Content-Length. */
    return !request->method || request->method[0] != 'P' || set_bytes(easy, "", 0);
}

static bool set_trust(CURL *easy, const char *ca_file)
{
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 2L);
    if (!ca_file)
        return true;
    /* Trust that file alone, and read it for each connection, so that it can be replaced. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
    return curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file) == CURLE_OK;
}

bool transfer_open(struct transfer *transfer, const struct endpoint *endpoint,
                   const struct tenure_request *request)
{
    CURL *easy = transfer->easy = curl_easy_init();
    transfer->path = strdup(request->path);
    if (!easy || !transfer->path)
        return false;
    transfer->raw = request->raw;
    transfer->streamed = request->stream != NULL;

    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Without this, giving up a call waits for its name lookup. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* Each new connection looks the name up, or a controller that has moved would be sought at its
     * old address for a minute, which is a whole lease. */
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    /* With HTTP/2, one stalled connection would hold up every call. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->at_most_once);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "libtenure/" TENURE_VERSION);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->curl_error);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, note_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    return curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method) == CURLE_OK &&
           set_trust(easy, endpoint->ca_file) && set_headers(transfer, endpoint->token, request) &&
           set_body(easy, request);
}

void transfer_close(struct transfer *transfer)
{
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    free(transfer->path);
    free(transfer->bytes);
}

bool transfer_aim(struct transfer *transfer, const struct endpoint_url *url, int64_t connect_ms)
{
    char *whole;
    if (asprintf(&whole, "%s%s", url->text, transfer->path) < 0)
        return false;
    CURLcode result = curl_easy_setopt(transfer->easy, CURLOPT_URL, whole);
    free(whole);
    curl_easy_setopt(transfer->easy, CURLOPT_NOPROXY, url->loopback ? "*" : NULL);
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECTTIMEOUT_MS, (long)connect_ms);
    return result == CURLE_OK;
}

static int status_of(const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

/* A captive portal says 200 too, but in HTML. */
static bool succeeded(const struct transfer *transfer)
{
    const char *type = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_TYPE, &type);
    return status_of(transfer) / 100 == 2 && !(type && strncasecmp(type, "text/html", 9) == 0);
}

bool transfer_has_piece(const struct transfer *transfer)
{
    return transfer->streamed && transfer->size > 0 && succeeded(transfer);
}

char *transfer_take(struct transfer *transfer, size_t *size)
{
    char *bytes = transfer->bytes ? transfer->bytes : strdup("");
    *size = transfer->size;
    transfer->bytes = NULL;
    transfer->size = transfer->capacity = 0;
    return bytes;
}

static bool read_success(struct transfer *transfer, struct tenure_reply *reply)
{
    if (transfer->streamed)
        return true;
    if (transfer->raw) {
        reply->body = transfer_take(transfer, &reply->size);
        return reply->body != NULL;
    }
    if (status_of(transfer) == 204)
        return true;
    reply->json = json_loadb(transfer->bytes, transfer->size, JSON_ALLOW_NUL, NULL);
    return json_is_object(reply->json);
}

static bool read_refusal(struct transfer *transfer, struct tenure_reply *reply)
{
    const char *code, *error;
    int status = status_of(transfer);
    if (status < 400 || status == 500)
        return false;
    reply->json = json_loadb(transfer->bytes, transfer->size, JSON_ALLOW_NUL, NULL);
    if (json_unpack(reply->json, "{ss ss}", "code", &code, "error", &error) != 0)
        return false;
    snprintf(reply->code, sizeof reply->code, "%s", code);
    snprintf(reply->error, sizeof reply->error, "%s", error);
    return true;
}

static const char *failure_words(const struct transfer *transfer, CURLcode result)
{
    if (result == CURLE_WRITE_ERROR)
        return "the reply is too large";
    return *transfer->curl_error ? transfer->curl_error : curl_easy_strerror(result);
}

void transfer_judge(struct transfer *transfer, CURLcode result, const char *url,
                    struct tenure_reply *reply)
{
    if (result != CURLE_OK) {
        reply->unsent = !transfer->sent;
        snprintf(reply->error, sizeof reply->error, "no answer from %s: %s", url,
                 failure_words(transfer, result));
    } else if (succeeded(transfer) ? read_success(transfer, reply)
                                   : read_refusal(transfer, reply)) {
        reply->status = status_of(transfer);
    } else {
        tenure_reply_free(reply);
        snprintf(reply->error, sizeof reply->error,
                 "no answer from %s: an HTTP %d that is not a controller's reply", url,
                 status_of(transfer));
    }
}

void tenure_reply_free(struct tenure_reply *reply)
{
    json_decref(reply->json);
    free(reply->body);
    reply->json = NULL;
    reply->body = NULL;
}
