/* Whether the loop turns, whether the database takes writes, and which program this is. */
#include "controller/api/error_replies.h"
#include "controller/status/status.h"

void handle_healthz(struct request *request)
{
    request_reply(request, 200, "{\"status\":\"ok\"}");
}

void handle_readyz(struct request *request)
{
    enum refusal trouble = store_trouble(request->services->store);
    if (trouble)
        request_refuse_with(request, REFUSAL_STORE_UNAVAILABLE, error_reply_for(trouble)->message);
    else
        request_reply(request, 200, "{\"status\":\"ready\"}");
}

void handle_version(struct request *request)
{
    request_reply(request, 200, "{\"version\":\"" TENURE_VERSION "\"}");
}
