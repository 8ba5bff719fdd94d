/* Takes a host's description of an orphan, and adopts or stops every orphan that a request
 * selects, a page at a time. */
#include "base/log.h"
#include "controller/api/route_fields.h"
#include "controller/handlers/handlers.h"
#include "controller/placement/demand_fields.h"
#include "controller/placement/newer_fields.h"

struct sweep {
    struct request *request;
    json_t *refused;
    json_int_t applied;
    size_t pending;
    bool has_more;
};

struct attempt {
    struct sweep *sweep;
    json_t *orphan;
};

static void on_page(void *caller, const struct answer *answer);

static void sweep_free(struct sweep *sweep)
{
    json_decref(sweep->refused);
    g_free(sweep);
}

static void continue_sweep(struct sweep *sweep)
{
    struct request *request = sweep->request;
    if (sweep->pending)
        return;
    if (sweep->has_more) {
        request_submit(request, OP_LIST_ORPHANS, on_page, sweep);
        return;
    }
    log_info("operator action", "route", request->route->path, "orphans", LOG_INT(sweep->applied),
             "actor", field_text(request->fields, "actor"));
    if (!sweep->applied && !json_array_size(sweep->refused) && field_text(request->fields, "id"))
        request_refuse(request, REFUSAL_UNKNOWN_ORPHAN);
    else
        call_reply_json(
            request->call, 200,
            json_pack("{s:I, s:O}", "applied", sweep->applied, "refused", sweep->refused));
    sweep_free(sweep);
}

static void on_attempt(void *caller, const struct answer *answer)
{
    struct attempt *attempt = caller;
    struct sweep *sweep = attempt->sweep;
    if (answer->refusal)
        json_array_append_new(sweep->refused, json_pack("{s:s, s:s, s:s}", "agent_id",
                                                        field_text(attempt->orphan, "agent_id"),
                                                        "id", field_text(attempt->orphan, "id"),
                                                        "code", refusal_word(answer->refusal)));
    else
        sweep->applied++;
    json_decref(attempt->orphan);
    g_free(attempt);
    sweep->pending--;
    continue_sweep(sweep);
}

/* A project confirms what a host has said. Where it has said nothing, the operator must name the
 * orphan, or a sweep would hand one team whatever else was about. */
static bool is_unclaimed_in_sweep(const json_t *fields, const json_t *orphan)
{
    return field_text(fields, "project") && !field_text(fields, "id") &&
           !field_text(orphan, "project");
}

static void start_attempt(struct sweep *sweep, json_t *orphan)
{
    struct request *request = sweep->request;
    struct attempt *attempt = g_new(struct attempt, 1);
    attempt->sweep = sweep;
    attempt->orphan =
        json_pack("{s:s, s:s, s:s*}", "agent_id", field_text(orphan, "agent_id"), "id",
                  field_text(orphan, "id"), "actor", field_text(request->fields, "actor"));
    json_object_set(attempt->orphan, "project", json_object_get(request->fields, "project"));
    sweep->pending++;
    store_submit(request->services->store, request->route->operation, json_incref(attempt->orphan),
                 on_attempt, attempt);
}

static void on_page(void *caller, const struct answer *answer)
{
    struct sweep *sweep = caller;
    if (answer->refusal) {
        request_refuse(sweep->request, sweep->applied ? REFUSAL_OUTCOME_UNKNOWN : answer->refusal);
        sweep_free(sweep);
        return;
    }
    json_auto_t *page = json_loads(answer->document, 0, NULL);
    json_t *orphans = json_object_get(page, "items");
    sweep->has_more = field_text(page, "next") != NULL;
    json_object_set(sweep->request->fields, "after", json_object_get(page, "next"));
    for (size_t i = 0; i < json_array_size(orphans); i++)
        if (!is_unclaimed_in_sweep(sweep->request->fields, json_array_get(orphans, i)))
            start_attempt(sweep, json_array_get(orphans, i));
    continue_sweep(sweep);
}

void handle_orphans(struct request *request)
{
    json_t *fields = request->fields;
    if (!field_text(fields, "agent_id") && !field_text(fields, "id") &&
        !field_flag(fields, "all")) {
        request_reject_field(request, "agent_id, id or \"all\": true is required");
        return;
    }
    struct sweep *sweep = g_new(struct sweep, 1);
    *sweep = (struct sweep){ request, json_array(), .has_more = true };
    json_object_del(fields, "all");
    json_object_set_new(fields, "limit", json_integer(PAGE_MAX));
    continue_sweep(sweep);
}

/* The request is held to the rules of a create, since adoption makes a sandbox of it. */
void handle_description(struct request *request)
{
    json_t *create = json_object_get(request->fields, "request");
    const char *objection = spread_objection(create);
    if (objection) {
        request_reject_field(request, objection);
        return;
    }
    note_newer_fields(create);
    json_object_set(create, "request_digest", json_object_get(request->fields, "request_digest"));
    json_object_del(request->fields, "request_digest");
    handle_fenced_write(request);
}
