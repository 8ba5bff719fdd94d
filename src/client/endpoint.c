#include "client/endpoint.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define SPACE " \t\r\n"

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

static bool read_url(struct endpoint_url *url, const char *text, size_t length)
{
    while (length > 0 && text[length - 1] == '/')
        length--;
    if (length >= sizeof url->text)
        return false;
    memcpy(url->text, text, length);

    bool http = strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
    CURLU *parts = curl_url();
    char *host = NULL;
    bool valid = http && parts && !strpbrk(url->text, "?#@") &&
                 curl_url_set(parts, CURLUPART_URL, url->text, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK;
    url->loopback = valid && is_loopback(host);
    curl_free(host);
    curl_url_cleanup(parts);
    return valid;
}

static bool read_urls(struct endpoint *endpoint, const char *text, char *error)
{
    while (*(text += strspn(text, "," SPACE))) {
        size_t length = strcspn(text, "," SPACE);
        if (endpoint->url_count == ENDPOINT_URLS_MAX) {
            snprintf(error, TENURE_ERROR_SIZE, "more than %d controller URLs", ENDPOINT_URLS_MAX);
            return false;
        }
        if (!read_url(&endpoint->urls[endpoint->url_count++], text, length)) {
            /* What stands before an @ is a password, and errors get logged. */
            const char *at = memrchr(text, '@', length);
            const char *shown = at ? at : text;
            snprintf(
                error, TENURE_ERROR_SIZE,
                "the controller URL \"%.*s\" is not like http://HOST:PORT or https://HOST:PORT",
                (int)(text + length - shown), shown);
            return false;
        }
        text += length;
    }
    if (endpoint->url_count == 0)
        snprintf(error, TENURE_ERROR_SIZE, "no controller URL was given");
    return endpoint->url_count > 0;
}

bool endpoint_copy_token(char token[ENDPOINT_TOKEN_SIZE], const char *given)
{
    const char *start = given ? given + strspn(given, SPACE) : "";
    size_t length = 0;
    while (start[length] > ' ' && start[length] <= '~')
        length++;
    if (length >= ENDPOINT_TOKEN_SIZE || start[length + strspn(start + length, SPACE)] != '\0')
        return false;
    memcpy(token, start, length);
    token[length] = '\0';
    return true;
}

bool endpoint_read(struct endpoint *endpoint, const struct tenure_endpoint *given,
                   char error[TENURE_ERROR_SIZE])
{
    if (!read_urls(endpoint, given->urls ? given->urls : "", error))
        return false;
    if (!endpoint_copy_token(endpoint->token, given->token)) {
        snprintf(error, TENURE_ERROR_SIZE, "the token is not one word of printable ASCII");
        return false;
    }
    if (!given->ca_file || !*given->ca_file)
        return true;
    if (access(given->ca_file, R_OK) != 0 || !(endpoint->ca_file = strdup(given->ca_file))) {
        snprintf(error, TENURE_ERROR_SIZE, "cannot read the CA file %s: %s", given->ca_file,
                 strerror(errno));
        return false;
    }
    return true;
}
