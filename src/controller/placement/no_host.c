#include "controller/placement/no_host.h"

#include <string.h>

#include "base/json.h"

void no_host_explain(struct no_host *no_host, const struct fleet *fleet,
                     const struct demand *demand, const struct judgement *judgement)
{
    const struct host *nearest = judgement->nearest_miss;
    *no_host = (struct no_host){ .hosts = fleet->hosts->len, .nearest = ELIGIBLE };
    memcpy(no_host->counts, judgement->counts, sizeof no_host->counts);
    if (nearest) {
        no_host->nearest = host_exclusion(nearest, demand, fleet->read_at_ms);
        no_host->nearest_id = g_strdup(nearest->id);
        no_host->nearest_detail = host_describe(nearest, demand, fleet->read_at_ms);
    }

    /* A host that is between its first lease and its first heartbeat has not said what it has. */
    if (!nearest || !judgement->heard_hosts)
        return;
    if (demand->template && !judgement->template_is_offered) {
        no_host->unknown_template = g_strdup(demand->template);
        no_host->similar_template = g_strdup(fleet_similar_template(fleet, demand->template));
    }
    no_host->unknown_feature = g_strdup(judgement_undeclared_feature(judgement, demand));
    if (no_host->unknown_feature)
        no_host->similar_feature = g_strdup(fleet_similar_feature(fleet, no_host->unknown_feature));
}

void no_host_clear(struct no_host *no_host)
{
    g_clear_pointer(&no_host->nearest_id, g_free);
    g_clear_pointer(&no_host->nearest_detail, g_free);
    g_clear_pointer(&no_host->unknown_template, g_free);
    g_clear_pointer(&no_host->similar_template, g_free);
    g_clear_pointer(&no_host->unknown_feature, g_free);
    g_clear_pointer(&no_host->similar_feature, g_free);
}

json_t *excluded_document(const size_t counts[EXCLUSION_COUNT])
{
    json_t *excluded = json_object();
    for (int i = 0; i < EXCLUSION_COUNT; i++)
        json_object_set_new(excluded, exclusion_names[i], json_integer((json_int_t)counts[i]));
    return excluded;
}

json_t *nearest_miss_document(const struct no_host *no_host)
{
    return no_host->nearest_id
               ? json_pack("{s:s, s:s, s:s}", "id", no_host->nearest_id, "reason",
                           exclusion_names[no_host->nearest], "detail", no_host->nearest_detail)
               : NULL;
}

static json_t *no_host_in_words(const struct no_host *no_host)
{
    if (no_host->counts[ELIGIBLE])
        return json_string("a host has room for it, and its turn is about to come");
    if (no_host->similar_template)
        return json_sprintf(
            "no eligible host: no host has the template \"%s\"; did you mean \"%s\"?",
            no_host->unknown_template, no_host->similar_template);
    if (no_host->unknown_template)
        return json_sprintf(
            "no eligible host: no host has the template \"%s\"; GET /v1/templates lists "
            "those that hosts offer",
            no_host->unknown_template);
    if (no_host->similar_feature)
        return json_sprintf(
            "no eligible host: no host declares the feature \"%s\"; did you mean \"%s\"?",
            no_host->unknown_feature, no_host->similar_feature);
    if (no_host->unknown_feature)
        return json_sprintf(
            "no eligible host: no host declares the feature \"%s\"%s; GET /v1/agents "
            "lists each host's features",
            no_host->unknown_feature,
            g_str_equal(no_host->unknown_feature, FEATURE_DISK_LIMIT) ? ", which disk_mb needs"
                                                                      : "");
    if (no_host->nearest_id)
        return json_sprintf("no eligible host among %zu; the nearest miss is %s, which %s",
                            no_host->hosts, no_host->nearest_id, no_host->nearest_detail);
    return json_string(
        "no eligible host: none has registered; start an agent, or send a heartbeat and "
        "take a lease");
}

json_t *no_host_document(const struct no_host *no_host)
{
    return json_pack("{s:o, s:s, s:b, s:o, s:o*}", "error", no_host_in_words(no_host), "code",
                     "no_eligible_host", "retryable",
                     !no_host->unknown_template && !no_host->unknown_feature, "excluded",
                     excluded_document(no_host->counts), "nearest_miss",
                     nearest_miss_document(no_host));
}

json_t *excess_document(const struct project *project, struct excess excess)
{
    double unit = (double)excess.unit;
    int64_t to_milli = 1000 / excess.unit;
    g_autofree char *kept = excess.kept
                                ? g_strdup_printf(", %.15g more is kept for a queued sandbox",
                                                  (double)excess.kept / unit)
                                : NULL;
    return json_pack(
        "{s:o, s:s, s:b, s:s, s:s, s:o, s:o, s:o}", "error",
        json_sprintf(
            "project %s would go over its quota for %s: it uses %.15g of %.15g%s, and this "
            "needs %.15g",
            project->name, excess.name, (double)excess.used / unit, (double)excess.limit / unit,
            kept ? kept : "", (double)excess.needed / unit),
        "code", "quota_exceeded", "retryable", excess.needed <= excess.limit, "project",
        project->name, "limit", excess.name, "quota", amount_from_milli(excess.limit * to_milli),
        "used", amount_from_milli(excess.used * to_milli), "needed",
        amount_from_milli(excess.needed * to_milli));
}

json_t *waiting_document(struct fleet *fleet, const struct queue_entry *waiter)
{
    const struct project *project = waiter->line->backlog->project;
    struct demand *demand = waiter->line->demand;
    struct excess excess = project_excess(project, &demand->size);
    struct no_host no_host;
    json_t *document;
    if (excess.name && !demand->is_move && waiter != waiter->line->backlog->keeper) {
        document = excess_document(project, excess);
    } else {
        no_host_explain(&no_host, fleet, demand, fleet_judge(fleet, demand));
        document = no_host_document(&no_host);
        no_host_clear(&no_host);
    }
    json_object_del(document, "retryable");
    return document;
}
