/* A caller names its controllers as one string of URLs, with a bearer token and a CA file. This
 * checks them once, when a client is made, and copies them. So a mistake is reported there with
 * its cause, and no request has to check again or depends on the caller's memory. */
#pragma once

#include <tenure/client.h>

enum { ENDPOINT_URLS_MAX = 16, ENDPOINT_URL_SIZE = 512, ENDPOINT_TOKEN_SIZE = 1024 };

struct endpoint_url {
    char text[ENDPOINT_URL_SIZE]; /* without a final slash */
    bool loopback;
};

struct endpoint {
    struct endpoint_url urls[ENDPOINT_URLS_MAX];
    size_t url_count;
    char token[ENDPOINT_TOKEN_SIZE];
    char *ca_file; /* the caller frees it */
};

/* Fills a zeroed endpoint, or gives false and the cause. */
bool endpoint_read(struct endpoint *endpoint, const struct tenure_endpoint *given,
                   char error[TENURE_ERROR_SIZE]);

/* A client's own, and the index of the URL that it would try first. This is for the command line's
 * streams, which make their own connections. */
const struct endpoint *endpoint_of(const struct tenure_client *client, size_t *url);

/* Copies a token without the white space around it. False, copying nothing, if it could not stand
 * in a header. */
bool endpoint_copy_token(char token[ENDPOINT_TOKEN_SIZE], const char *given);
