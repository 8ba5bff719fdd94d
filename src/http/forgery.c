/* With no tokens, reaching the port is the only credential, and any web page that the operator has
 * open can reach it through the browser. Browsers set these headers themselves. */
#include <string.h>

#include "http/address.h"
#include "http/call.h"

/* A page whose own name has been pointed at 127.0.0.1 still sends that name. */
static bool is_foreign_host(const char *host)
{
    struct address address;

    return host && !(address_parse(host, &address) && address_is_loopback(&address));
}

bool call_is_cross_origin(const struct call *call)
{
    const char *origin = call_header(call, "Origin"), *host = call_header(call, "Host");
    const char *authority = origin ? strstr(origin, "://") : NULL;

    if (!origin)
        return false;
    return !host || !authority || g_ascii_strcasecmp(authority + strlen("://"), host) != 0;
}

/* An image, a script or a frame is fetched with no Origin. A link to the status page is fine. */
static bool is_foreign_fetch(const struct call *call)
{
    const char *site = call_header(call, "Sec-Fetch-Site");

    if (!site || g_str_equal(site, "same-origin") || g_str_equal(site, "none"))
        return false;
    return call_path(call)[0] != NULL;
}

static const char *forged_header(const struct call *call)
{
    const char *host = call_header(call, "Host");

    if (is_foreign_host(host))
        return "Host";
    if (call_is_cross_origin(call))
        return "Origin";
    return is_foreign_fetch(call) ? "Sec-Fetch-Site" : NULL;
}

bool call_refuse_forged(struct call *call)
{
    const char *header = forged_header(call);

    if (header)
        call_fail(call, 403, "forged_request",
                  "a web page could have forged this request (%s: %s); until a token exists, "
                  "call the controller directly, as localhost or 127.0.0.1",
                  header, call_header(call, header));
    return header != NULL;
}
