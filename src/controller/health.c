/* Whether the loop turns, whether the database takes writes, and which program this is. */
#include "controller/housekeeping.h"
#include "controller/refusals.h"
#include "controller/routes.h"

void handle_healthz(struct request *request)
{
    request_reply(request, 200, "{\"status\":\"ok\"}");
}

void handle_readyz(struct request *request)
{
    const char *trouble = housekeeping_trouble(request->controller->housekeeping);
    if (trouble)
        call_fail(request->call, 503, "store_unavailable", "%s", refusal_find(trouble)->message);
    else
        request_reply(request, 200, "{\"status\":\"ready\"}");
}

void handle_version(struct request *request)
{
    request_reply(request, 200, "{\"version\":\"" TENURE_VERSION "\"}");
}
