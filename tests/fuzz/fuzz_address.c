#include <string.h>

#include "fuzz.h"
#include "http/address.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    struct address address;

    if (!address_parse(text, &address))
        return 0;
    g_assert(*address.host && g_str_has_prefix(text + (*text == '['), address.host));
    g_assert(address.port >= ADDRESS_NO_PORT && address.port <= G_MAXUINT16);
    if (address_is_loopback(&address) && *text != '[')
        g_assert(
            g_ascii_strcasecmp(address.host, "localhost") == 0 ||
            (g_str_has_prefix(address.host, "127.") && g_hostname_is_ip_address(address.host)));
    return 0;
}
