/* The library's list of controller URLs, and its token. Nothing is contacted. */
#include <string.h>

#include "client/endpoint.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    struct endpoint endpoint = { 0 };
    char error[TENURE_ERROR_SIZE] = "";
    bool read = endpoint_read(&endpoint, &(struct tenure_endpoint){ .urls = text }, error);

    g_assert(read == (*error == '\0'));
    for (size_t i = 0; read && i < endpoint.url_count; i++) {
        const char *url = endpoint.urls[i].text;

        g_assert(g_ascii_strncasecmp(url, "http", 4) == 0 && !strpbrk(url, "@?# \r\n"));
    }
    if (endpoint_copy_token(endpoint.token, text))
        g_assert(!strpbrk(endpoint.token, " \r\n"));
    return 0;
}
