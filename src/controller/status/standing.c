/* How each host stands, worst first: the list that the status page shows. */
#include <string.h>

#include "controller/placement/fleet_scanner.h"
#include "controller/status/status.h"
#include "core/shortlist.h"

struct standing_list {
    struct request *request;
    const char *search, *verdict;
    struct demand *demand;
    struct shortlist worst;
};

/* Silence comes before what was done on purpose, and that before a lack of something. */
static int severity(const struct host *host, enum exclusion verdict, int64_t now_ms)
{
    return 8 * host_is_fenced(host, now_ms) + 4 * host_is_stale(host, now_ms) + 2 * host->draining +
           (verdict != ELIGIBLE);
}

static json_t *host_document(const struct fleet *fleet, const struct host *host,
                             struct demand *demand)
{
    int64_t now_ms = fleet->read_at_ms;
    enum exclusion verdict = summary_verdict(fleet, host, demand);
    g_autofree char *detail = host_describe(host, demand, now_ms);
    return json_pack(
        "{s:s, s:s*, s:s, s:s, s:b, s:b, s:b, s:o*, s:o*, s:I, s:o, s:I, s:I}", "id", host->id,
        "region", host->traits->region, "verdict", exclusion_names[verdict], "detail", detail,
        "stale", host_is_stale(host, now_ms), "fenced", host_is_fenced(host, now_ms), "draining",
        host->draining, "heartbeat_age_seconds",
        host->heartbeat_at_ms ? amount_from_milli(MAX(0, now_ms - host->heartbeat_at_ms)) : NULL,
        "lease_remaining_seconds",
        host->expires_at_ms ? amount_from_milli(host->expires_at_ms - now_ms) : NULL, "sandboxes",
        (json_int_t)host->sandboxes, "cpu_free",
        amount_from_milli(host->total.millicpu - host->used.millicpu), "memory_mb_free",
        (json_int_t)(host->total.memory_mb - host->used.memory_mb), "disk_mb_free",
        (json_int_t)(host->total.disk_mb - host->used.disk_mb));
}

static void consider(void *caller, struct host *host)
{
    struct standing_list *list = caller;
    const struct fleet *fleet = list->request->services->fleet;
    enum exclusion verdict = summary_verdict(fleet, host, list->demand);
    if ((!list->search || strstr(host->id, list->search)) &&
        (!list->verdict || strcmp(list->verdict, exclusion_names[verdict]) == 0))
        shortlist_offer(&list->worst, host, -severity(host, verdict, fleet->read_at_ms), 0);
}

static void reply_with_hosts(struct standing_list *list)
{
    json_t *items = json_array();
    shortlist_finish(&list->worst);
    for (unsigned i = 0; i < list->worst.entries->len; i++) {
        const struct host *host = g_array_index(list->worst.entries, struct shortlisted, i).host;
        json_array_append_new(items,
                              host_document(list->request->services->fleet, host, list->demand));
    }
    call_reply_json(
        list->request->call, 200,
        json_pack("{s:o, s:I}", "items", items, "matched", (json_int_t)list->worst.offered));
}

static void on_scanned(void *caller, enum refusal refusal)
{
    g_autofree struct standing_list *list = caller;
    if (refusal)
        request_refuse(list->request, refusal);
    else
        reply_with_hosts(list);
    shortlist_clear(&list->worst);
    demand_unref(list->demand);
}

static void scan(struct request *request)
{
    struct standing_list *list = g_new(struct standing_list, 1);
    *list = (struct standing_list){
        request, field_text(request->fields, "search"), field_text(request->fields, "verdict"),
        demand_new(), shortlist_new((size_t)field_integer(request->fields, "limit"), true)
    };
    fleet_scanner_start(request->services->fleet_scanner,
                        (struct fleet_scan){ consider, on_scanned, list });
}

void handle_standing(struct request *request)
{
    request_after_read(request, scan);
}
