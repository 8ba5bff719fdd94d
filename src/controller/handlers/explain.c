#include "controller/handlers/explain.h"

#include "controller/handlers/handlers.h"
#include "controller/placement/demand_fields.h"
#include "controller/status/documents.h"

enum { CANDIDATES_MAX = 100 };

static json_t *nearest_miss_document(const struct no_host *no_host)
{
    return no_host->nearest_id
               ? json_pack("{s:s, s:s, s:s}", "id", no_host->nearest_id, "reason",
                           exclusion_names[no_host->nearest], "detail", no_host->nearest_detail)
               : NULL;
}

void reply_with_no_host(struct request *request, const struct no_host *no_host)
{
    json_t *error =
        no_host->nearest_id
            ? json_sprintf("no eligible host among %zu; the nearest miss is %s, which %s",
                           no_host->hosts, no_host->nearest_id, no_host->nearest_detail)
            : json_string("no eligible host: none has registered; start an agent, or "
                          "send a heartbeat and take a lease");

    /* Within one interval every live host has been heard from again. */
    int64_t interval_ms = request->services->config->timing.renew_interval_ms;
    g_autofree char *seconds = g_strdup_printf("%d", (int)((interval_ms + 999) / 1000));
    call_add_header(request->call, "Retry-After", seconds);
    call_reply_json(request->call, 503,
                    json_pack("{s:o, s:s, s:o, s:o*}", "error", error, "code", "no_eligible_host",
                              "excluded", excluded_document(no_host->counts), "nearest_miss",
                              nearest_miss_document(no_host)));
}

struct ranked {
    const struct host *host;
    double distance, score;
};

static int best_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return (a->score < b->score) - (a->score > b->score);
}

/* The eligible hosts by score, and then the others by how nearly they missed. */
static GArray *rank_hosts(const struct fleet *fleet, const struct demand *demand)
{
    GArray *ranking = g_array_sized_new(false, false, sizeof(struct ranked), fleet->hosts->len);
    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        struct ranked ranked = { host, host_distance(host, demand, fleet->read_at_ms),
                                 host_score(host, fleet->strategy, fleet->read_at_ms) };
        g_array_append_val(ranking, ranked);
    }
    g_array_sort(ranking, best_first);
    return ranking;
}

static json_t *ranked_document(const struct fleet *fleet, const struct ranked *ranked,
                               const struct demand *demand, bool in_words)
{
    json_t *document = json_pack("{s:s}", "id", ranked->host->id);
    if (ranked->distance == 0)
        json_object_set_new(document, "score",
                            amount_from_milli((json_int_t)(ranked->score * 1000)));
    if (in_words) {
        enum exclusion verdict = host_exclusion(ranked->host, demand, fleet->read_at_ms);
        g_autofree char *detail = host_describe(ranked->host, demand, fleet->read_at_ms);
        json_object_set_new(document, "verdict", json_string(exclusion_names[verdict]));
        json_object_set_new(document, "detail", json_string(detail));
    }
    return document;
}

static void reply_with_ranking(struct request *request, bool in_words)
{
    struct fleet *fleet = request->services->fleet;
    g_autoptr(shared_demand) asked = demand_from_fields(request->fields);
    g_autoptr(shared_demand) demand = fleet_size_demand(fleet, asked);
    g_autoptr(GArray) ranking = rank_hosts(fleet, demand);
    struct no_host others;
    no_host_explain(&others, fleet, demand);
    size_t eligible = others.counts[ELIGIBLE];
    size_t count = in_words ? MIN(ranking->len, (size_t)field_integer(request->fields, "limit"))
                            : MIN(eligible, CANDIDATES_MAX);

    json_t *hosts = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            hosts,
            ranked_document(fleet, &g_array_index(ranking, struct ranked, i), demand, in_words));
    call_reply_json(request->call, 200,
                    json_pack("{s:s?, s:I, s:o, s:o*, s:o}", "owner_agent_id",
                              eligible ? field_text(json_array_get(hosts, 0), "id") : NULL,
                              "eligible", (json_int_t)eligible, "excluded",
                              excluded_document(others.counts), "nearest_miss",
                              nearest_miss_document(&others), in_words ? "hosts" : "candidates",
                              hosts));
    no_host_clear(&others);
}

static void reply_with_candidates(struct request *request)
{
    reply_with_ranking(request, false);
}

void answer_dry_run(struct request *request)
{
    request_after_read(request, reply_with_candidates);
}

static void reply_with_verdicts(struct request *request)
{
    reply_with_ranking(request, true);
}

void handle_explain(struct request *request)
{
    request_after_read(request, reply_with_verdicts);
}
