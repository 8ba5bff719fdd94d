#include "http/address.h"

#include <arpa/inet.h>
#include <glib.h>
#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_"

static bool parse_port(const char *text, int *port)
{
    guint64 number = 0;

    *port = ADDRESS_NO_PORT;
    if (*text == '\0')
        return true;
    if (*text != ':' || !g_ascii_string_to_unsigned(text + 1, 10, 0, G_MAXUINT16, &number, NULL))
        return false;
    *port = (int)number;
    return true;
}

bool address_parse(const char *text, struct address *address)
{
    bool bracketed = *text == '[';
    const char *host = bracketed ? text + 1 : text;
    size_t length = bracketed ? strcspn(host, "]") : strspn(host, NAME_CHARACTERS);
    const char *rest = host + length;
    struct in6_addr v6;

    if (length == 0 || length >= sizeof address->host)
        return false;
    memcpy(address->host, host, length);
    address->host[length] = '\0';
    if (!bracketed)
        return parse_port(rest, &address->port);
    return *rest == ']' && inet_pton(AF_INET6, address->host, &v6) == 1 &&
           parse_port(rest + 1, &address->port);
}

bool address_is_loopback(const struct address *address)
{
    struct in_addr v4;
    struct in6_addr v6;

    if (inet_pton(AF_INET, address->host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, address->host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(address->host, "localhost") == 0;
}
