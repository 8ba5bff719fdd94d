/* What hosts write: heartbeats, renewals, and reports on sandboxes and commands. */
#include "base/log.h"
#include "controller/background/housekeeping.h"
#include "controller/handlers/handlers.h"
#include "controller/placement/fleet_reader.h"

static void on_heartbeat(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    struct counters *counters = request->services->counters;
    json_t *latency_ms = json_object_get(request->fields, "renew_latency_ms");
    if (answer->outcome == OUTCOME_APPLIED) {
        counters->heartbeats++;
        if (latency_ms)
            count_renew_latency(counters, json_number_value(latency_ms) / 1000);
    }
    request_answer(request, answer);
}

/* Thousands may be waiting, so each keeps only the fields that its answer needs. */
void handle_heartbeat(struct request *request)
{
    static const char *const kept[] = { "agent_id", "renew_latency_ms", NULL };
    json_t *offer = request->fields;
    request->fields = fields_picked(offer, kept);
    json_object_del(offer, "renew_latency_ms");
    store_submit(request->services->store, OP_HEARTBEAT, offer, on_heartbeat, request);
}

static void on_lease(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    request->services->counters->renewals += answer->outcome == OUTCOME_APPLIED;
    if (answer->refusal && !answer->from_store)
        log_info("lease refused", "host", field_text(request->fields, "agent_id"), "reason",
                 refusal_word(answer->refusal));
    request_answer(request, answer);
}

void handle_lease(struct request *request)
{
    call_make_urgent(request->call);
    request_submit(request, OP_RENEW, on_lease, request);
}

/* A write that touches no row is the system working: it is counted, and answered with a 200. */
static void on_fenced_write(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    if (!answer->refusal || !answer->document) {
        request_answer(request, answer);
        return;
    }
    count_zero_row_write(request->services->counters, answer->refusal);
    log_info("write touched no row", "host", field_text(request->fields, "agent_id"), "sandbox",
             field_text(request->fields, "id"), "reason", refusal_word(answer->refusal),
             "lease_gen", LOG_INT(field_integer(request->fields, "lease_gen")));
    request_reply(request, 200, answer->document);
}

void handle_fenced_write(struct request *request)
{
    request_submit(request, request->route->operation, on_fenced_write, request);
}

static void on_status(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    const char *status = field_text(request->fields, "status");
    if (g_str_equal(status, "deleted") || g_str_equal(status, "failed")) /* which frees room */
        fleet_reader_note_write(request->services->fleet_reader);
    if (json_object_get(request->fields, "fault")) /* a sandbox may be waiting for another host */
        housekeeping_hurry(request->services->housekeeping);
    if (json_object_get(request->fields, "restarts") && answer->document) {
        json_auto_t *result = json_loads(answer->document, 0, NULL);
        request->services->counters->restarts += field_flag(result, "restarted");
    }
    on_fenced_write(request, answer);
}

void handle_status(struct request *request)
{
    bool at_fault = json_object_get(request->fields, "fault");
    request_submit(request, at_fault ? OP_GIVE_BACK : OP_WRITE_STATUS, on_status, request);
}

/* The result is stored whole, apart from the fields that say whose it is. */
void handle_result(struct request *request)
{
    static const char *const claim[] = { "agent_id", "command_id", "holder", "lease_gen" };
    json_t *result = request->fields;
    request->fields = json_pack("{s:o}", "result", result);
    for (size_t i = 0; i < G_N_ELEMENTS(claim); i++) {
        json_object_set(request->fields, claim[i], json_object_get(result, claim[i]));
        json_object_del(result, claim[i]);
    }
    request_submit(request, OP_ADD_OUTPUT, request_answer, request);
}
