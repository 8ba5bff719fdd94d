/* Whether the loop turns, whether the database takes writes, and which program this is. */
#include "controller/housekeeping.h"
#include "controller/routes.h"

void handle_healthz(struct request *request)
{
    request_reply(request, 200, "{\"status\":\"ok\"}");
}

void handle_readyz(struct request *request)
{
    if (housekeeping_is_ready(request->controller->housekeeping))
        request_reply(request, 200, "{\"status\":\"ready\"}");
    else
        call_fail(request->call, 503, "store_unavailable",
                  "the database is not taking writes; the controller's log says why");
}

void handle_version(struct request *request)
{
    request_reply(request, 200, "{\"version\":\"" TENURE_VERSION "\"}");
}
