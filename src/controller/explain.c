#include "controller/explain.h"

#include "controller/demand_fields.h"
#include "controller/routes.h"

enum { CANDIDATES_MAX = 100 };

json_t *excluded_document(const size_t counts[EXCLUSION_COUNT])
{
    json_t *excluded = json_object();
    for (int i = 0; i < EXCLUSION_COUNT; i++)
        json_object_set_new(excluded, exclusion_names[i], json_integer((json_int_t)counts[i]));
    return excluded;
}

static json_t *miss_document(const struct fleet *fleet, const struct host *host,
                             const struct demand *demand)
{
    if (!host)
        return NULL;
    g_autofree char *detail = host_describe(host, demand, fleet->read_at_ms);
    return json_pack("{s:s, s:s, s:s}", "id", host->id, "reason",
                     exclusion_names[host_exclusion(host, demand, fleet->read_at_ms)], "detail",
                     detail);
}

void no_host_explain(struct no_host *no_host, struct fleet *fleet, struct demand *demand)
{
    const struct judgement *judgement = fleet_judge(fleet, demand);
    json_t *miss = miss_document(fleet, judgement->nearest_miss, demand);
    json_t *error =
        miss ? json_sprintf("no eligible host among %u; the nearest miss is %s, which %s",
                            fleet->hosts->len, field_text(miss, "id"), field_text(miss, "detail"))
             : json_string("no eligible host: none has registered; start an agent, or send a "
                           "heartbeat and take a lease");
    no_host->nearest =
        miss ? host_exclusion(judgement->nearest_miss, demand, fleet->read_at_ms) : ELIGIBLE;
    no_host->body =
        json_pack("{s:o, s:s, s:o, s:o*}", "error", error, "code", "no_eligible_host", "excluded",
                  excluded_document(judgement->counts), "nearest_miss", miss);
}

/* Within one interval every live host has been heard from again. */
void no_host_reply(const struct no_host *no_host, struct request *request)
{
    int64_t interval_ms = request->controller->config.timing.renew_interval_ms;
    g_autofree char *seconds = g_strdup_printf("%d", (int)((interval_ms + 999) / 1000));
    call_add_header(request->call, "Retry-After", seconds);
    call_reply_json(request->call, 503, json_incref(no_host->body));
}

void no_host_clear(struct no_host *no_host)
{
    json_decref(g_steal_pointer(&no_host->body));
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
        json_auto_t *miss = miss_document(fleet, ranked->host, demand);
        json_object_set(document, "verdict", json_object_get(miss, "reason"));
        json_object_set(document, "detail", json_object_get(miss, "detail"));
    }
    return document;
}

static void reply_with_ranking(struct request *request, bool in_words)
{
    struct fleet *fleet = request->controller->fleet;
    g_autoptr(shared_demand) demand = demand_from_fields(fleet, request->fields);
    g_autoptr(GArray) ranking = rank_hosts(fleet, demand);
    const struct judgement *judgement = fleet_judge(fleet, demand);
    size_t eligible = judgement->counts[ELIGIBLE];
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
                              excluded_document(judgement->counts), "nearest_miss",
                              miss_document(fleet, judgement->nearest_miss, demand),
                              in_words ? "hosts" : "candidates", hosts));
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
