#include "controller/handlers/explain.h"

#include "controller/handlers/handlers.h"
#include "controller/placement/demand_fields.h"
#include "controller/placement/fleet_scanner.h"
#include "controller/placement/newer_fields.h"
#include "core/queue_pass.h"
#include "core/shortlist.h"

enum { CANDIDATES_MAX = 100 };

void reply_with_no_host(struct request *request, const struct no_host *no_host)
{
    /* Within one interval every live host has been heard from again. */
    int64_t interval_ms = request->services->config->timing.renew_interval_ms;
    g_autofree char *seconds = g_strdup_printf("%d", (int)((interval_ms + 999) / 1000));
    json_t *error = no_host_document(no_host);
    if (field_flag(error, "retryable"))
        call_add_header(request->call, "Retry-After", seconds);
    call_reply_json(request->call, 503, error);
}

const char *project_of_new(const struct request *request)
{
    return request_own_project(request) ? request_own_project(request) : DEFAULT_PROJECT;
}

/* The eligible hosts by score, and then the others by how nearly they missed. */
struct explanation {
    struct request *request;
    bool in_words; /* for /v1/explain; a dry run names only the eligible */
    struct demand *demand;
    struct judgement judgement;
    struct shortlist best;
};

static void consider(void *caller, struct host *host)
{
    struct explanation *explanation = caller;
    const struct fleet *fleet = explanation->request->services->fleet;
    double distance = host_distance(host, explanation->demand, fleet->read_at_ms);
    judgement_add(&explanation->judgement, host, explanation->demand, fleet->read_at_ms);
    if (explanation->in_words || distance == 0)
        shortlist_offer(&explanation->best, host, distance,
                        -host_score(host, fleet->strategy, fleet->read_at_ms));
}

static json_t *ranked_document(const struct explanation *explanation,
                               const struct shortlisted *ranked)
{
    int64_t now_ms = explanation->request->services->fleet->read_at_ms;
    json_t *document = json_pack("{s:s}", "id", ranked->host->id);
    if (ranked->rank == 0)
        json_object_set_new(document, "score",
                            amount_from_milli((json_int_t)(-ranked->tie * 1000)));
    if (explanation->in_words) {
        enum exclusion verdict = host_exclusion(ranked->host, explanation->demand, now_ms);
        g_autofree char *detail = host_describe(ranked->host, explanation->demand, now_ms);
        json_object_set_new(document, "verdict", json_string(exclusion_names[verdict]));
        json_object_set_new(document, "detail", json_string(detail));
    }
    return document;
}

static void reply_with_ranking(struct explanation *explanation)
{
    struct request *request = explanation->request;
    struct no_host others;
    no_host_explain(&others, request->services->fleet, explanation->demand,
                    &explanation->judgement);
    size_t eligible = others.counts[ELIGIBLE];

    json_t *hosts = json_array();
    shortlist_finish(&explanation->best);
    for (unsigned i = 0; i < explanation->best.entries->len; i++)
        json_array_append_new(hosts,
                              ranked_document(explanation, &g_array_index(explanation->best.entries,
                                                                          struct shortlisted, i)));
    struct project *project = fleet_project(request->services->fleet, project_of_new(request));
    struct excess excess = project_excess(project, &explanation->demand->size);
    call_reply_json(request->call, 200,
                    json_pack("{s:s?, s:I, s:o, s:o*, s:o*, s:o}", "owner_agent_id",
                              eligible ? field_text(json_array_get(hosts, 0), "id") : NULL,
                              "eligible", (json_int_t)eligible, "excluded",
                              excluded_document(others.counts), "nearest_miss",
                              nearest_miss_document(&others), "over_quota",
                              excess.name ? excess_document(project, excess) : NULL,
                              explanation->in_words ? "hosts" : "candidates", hosts));
    no_host_clear(&others);
}

static void on_scanned(void *caller, enum refusal refusal)
{
    g_autofree struct explanation *explanation = caller;
    if (refusal)
        request_refuse(explanation->request, refusal);
    else
        reply_with_ranking(explanation);
    shortlist_clear(&explanation->best);
    judgement_clear(&explanation->judgement);
    demand_unref(explanation->demand);
}

static void scan(struct request *request, bool in_words, size_t limit)
{
    const char *objection = spread_objection(request->fields);
    if (objection) {
        request_reject_field(request, objection);
        return;
    }
    note_newer_fields(request->fields);
    g_autoptr(shared_demand) asked = demand_from_fields(request->fields);
    struct explanation *explanation = g_new(struct explanation, 1);
    *explanation =
        (struct explanation){ request, in_words, fleet_size_demand(request->services->fleet, asked),
                              .best = shortlist_new(limit, false) };
    fleet_scanner_start(request->services->fleet_scanner,
                        (struct fleet_scan){ consider, on_scanned, explanation });
}

static void scan_for_candidates(struct request *request)
{
    scan(request, false, CANDIDATES_MAX);
}

void answer_dry_run(struct request *request)
{
    request_after_read(request, scan_for_candidates);
}

static void scan_for_verdicts(struct request *request)
{
    scan(request, true, (size_t)field_integer(request->fields, "limit"));
}

void handle_explain(struct request *request)
{
    request_after_read(request, scan_for_verdicts);
}

static void reply_with_place(struct request *request)
{
    struct queue *queue = request->services->queue;
    const struct queue_entry *waiter = queue_find(queue, field_text(request->fields, "id"));
    if (!waiter) {
        request_refuse(request, REFUSAL_NOT_WAITING);
        return;
    }
    const struct backlog *backlog = waiter->line->backlog;
    size_t projects_ahead = waiter->owner_id ? 0 : queue_projects_ahead(queue, backlog->project);
    int64_t left_ms = MAX(waiter->until_ms - queue->fleet->read_at_ms, 0);
    call_reply_json(
        request->call, 200,
        json_pack("{s:s, s:s, s:I, s:I, s:I, s:o*, s:s*, s:o}", "id", waiter->id, "project",
                  backlog->project->name, "place", (json_int_t)queue_place(waiter), "waiting",
                  (json_int_t)backlog->members, "projects_ahead", (json_int_t)projects_ahead,
                  "seconds_left", waiter->until_ms ? amount_from_milli(left_ms) : NULL, "kept_on",
                  backlog->keeper == waiter ? backlog->kept_host->id : NULL, "waits_for",
                  waiting_document(queue->fleet, waiter)));
}

static void on_own_sandbox(void *request, const struct answer *answer)
{
    if (answer->refusal)
        request_refuse(request, answer->refusal);
    else
        request_after_read(request, reply_with_place);
}

void handle_queue_place(struct request *request)
{
    request_submit(request, OP_READ_SANDBOX, on_own_sandbox, request);
}
