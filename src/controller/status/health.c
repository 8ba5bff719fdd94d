/* Whether the loop turns, whether the database takes writes, and which program this is. */
#include "base/clock.h"
#include "controller/api/error_replies.h"
#include "controller/status/status.h"

void handle_healthz(struct request *request)
{
    request_reply(request, 200, "{\"status\":\"ok\"}");
}

void handle_readyz(struct request *request)
{
    struct departure *departure = &request->services->departure;
    enum refusal trouble = departure->stage == DEPARTURE_NOT_BEGUN
                               ? store_trouble(request->services->store)
                               : REFUSAL_STOPPING;
    if (trouble) {
        request_refuse_with(request, REFUSAL_STORE_UNAVAILABLE, error_reply_for(trouble)->message);
        return;
    }
    departure_note_probe(departure, call_peer_hash(request->call), monotonic_ms());
    request_reply(request, 200, "{\"status\":\"ready\"}");
}

void handle_version(struct request *request)
{
    request_reply(request, 200, "{\"version\":\"" TENURE_VERSION "\"}");
}
