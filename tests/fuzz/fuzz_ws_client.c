/* What answers the command line's WebSocket: an HTTP reply, which an agent's stream reads in the
 * same way, and then messages. They must not depend on where it is cut. Nothing is contacted. */
#include <curl/curl.h>
#include <string.h>

#include "cli/streams/ws_client.h"
#include "fuzz.h"

static struct {
    const uint8_t *bytes;
    size_t size, piece_size;
} unread;

/* These stand in for libcurl's connection. */

CURLMcode curl_multi_perform(G_GNUC_UNUSED CURLM *multi_handle, int *running_handles)
{
    *running_handles = 0;
    return CURLM_OK;
}

CURLMsg *curl_multi_info_read(G_GNUC_UNUSED CURLM *multi_handle, int *msgs_in_queue)
{
    static CURLMsg connected = { CURLMSG_DONE };
    *msgs_in_queue = 0;
    return &connected;
}

CURLcode curl_easy_send(G_GNUC_UNUSED CURL *curl, G_GNUC_UNUSED const void *buffer, size_t buflen,
                        size_t *n)
{
    *n = buflen;
    return CURLE_OK;
}

CURLcode curl_easy_recv(G_GNUC_UNUSED CURL *curl, void *buffer, size_t buflen, size_t *n)
{
    *n = MIN(buflen, MIN(unread.size, unread.piece_size));
    memcpy(buffer, unread.bytes, *n);
    unread.bytes += *n;
    unread.size -= *n;
    return CURLE_OK;
}

static GString *hear_in_pieces(const uint8_t *data, size_t size, size_t piece_size)
{
    static struct tenure_client *client;
    char error[TENURE_ERROR_SIZE];
    if (!client)
        client = tenure_client_new(&(struct tenure_endpoint){ "http://127.0.0.1" }, error);
    unread.bytes = data;
    unread.size = size;
    unread.piece_size = piece_size;

    struct tenure_reply refusal = { 0 };
    g_autoptr(WsClient) ws = ws_open(client, "/", &refusal);
    g_assert(ws || refusal.status || *refusal.error);
    GString *heard = g_string_new(refusal.code);
    tenure_reply_free(&refusal);
    while (ws && !ws_ending(ws)) {
        struct ws_message *message = ws_receive(ws);
        if (!message)
            continue;
        g_autofree char *text = json_dumps(message->json, 0);
        g_string_append(heard, text ? text : "|");
        g_string_append_len(heard, (const char *)message->bytes, (gssize)message->size);
        ws_message_free(message);
    }
    return heard;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_whole_and_cut(hear_in_pieces, data, size);
    return 0;
}
