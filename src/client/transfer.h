/* One request as libcurl carries it, and the judgement of what came back. A caller must be able
 * to tell the controller's answer from a proxy's page or half a reply, since only the first says
 * whether a write took effect. All else is turned into "no answer" here. */
#pragma once

#include <curl/curl.h>

#include "client/endpoint.h"

struct transfer {
    CURL *easy;
    struct curl_slist *headers;
    char *path;
    bool raw, streamed;
    bool sent;   /* false only while no byte of the request can have left */
    char *bytes; /* received and not yet taken, followed by a NUL */
    size_t size, capacity;
    char curl_error[CURL_ERROR_SIZE];
};

/* Fills a zeroed transfer, which must not move. False when out of memory; close it either way. */
bool transfer_open(struct transfer *transfer, const struct endpoint *endpoint,
                   const struct tenure_request *request);
void transfer_close(struct transfer *transfer);

/* Chooses the controller, before the first try or another. */
bool transfer_aim(struct transfer *transfer, const struct endpoint_url *url, int64_t connect_ms);

/* Whether bytes of a stream wait to be taken. */
bool transfer_has_piece(const struct transfer *transfer);

/* Hands over what has been received, for the caller to free. */
char *transfer_take(struct transfer *transfer, size_t *size);

/* Fills a zeroed reply for a transfer that ended with this result. */
void transfer_judge(struct transfer *transfer, CURLcode result, const char *url,
                    struct tenure_reply *reply);
