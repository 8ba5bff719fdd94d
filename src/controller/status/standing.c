/* How each host stands, worst first: the list that the status page shows. Hosts are judged from the
 * snapshot against one request, exactly as /v1/explain judges them. The snapshot does not hold who
 * drained or fenced a host, or why, so that is read afterwards for the hosts that are listed. */
#include <string.h>

#include "controller/placement/demand_fields.h"
#include "controller/placement/fleet_scanner.h"
#include "controller/placement/no_host.h"
#include "controller/status/status.h"
#include "core/shortlist.h"

enum { STALE, FENCED, DRAINING, STANDING_COUNT };
static const char *const standing_names[] = { "stale", "fenced", "draining" };

struct standing_list {
    struct request *request;
    struct demand *demand;
    const char *id, *search, *verdict;
    const json_t *wanted[STANDING_COUNT]; /* true, false, or NULL for either */
    size_t hosts, standings[STANDING_COUNT], verdicts[EXCLUSION_COUNT + 1]; /* before any filter */
    struct shortlist worst;
    json_t *reply;
};

static void standing_list_free(struct standing_list *list)
{
    shortlist_clear(&list->worst);
    demand_unref(list->demand);
    json_decref(list->reply);
    g_free(list);
}

static bool mentions(const char *text, const char *part)
{
    return text && strcasestr(text, part);
}

static bool is_wanted(const struct standing_list *list, const struct host *host,
                      const bool is[STANDING_COUNT], enum exclusion verdict)
{
    for (int i = 0; i < STANDING_COUNT; i++)
        if (list->wanted[i] && json_is_true(list->wanted[i]) != is[i])
            return false;
    return (!list->id || strcmp(list->id, host->id) == 0) &&
           (!list->verdict || strcmp(list->verdict, exclusion_names[verdict]) == 0) &&
           (!list->search || mentions(host->id, list->search) ||
            mentions(host->traits->region, list->search));
}

static void consider(void *caller, struct host *host)
{
    struct standing_list *list = caller;
    int64_t now_ms = list->request->services->fleet->read_at_ms;
    enum exclusion verdict = host_exclusion(host, list->demand, now_ms);
    const bool is[] = { host_is_stale(host, now_ms), host_is_fenced(host, now_ms), host->draining };
    list->hosts++;
    list->verdicts[verdict]++;
    for (int i = 0; i < STANDING_COUNT; i++)
        list->standings[i] += is[i];

    /* Silence comes before what was done on purpose, and that before a lack of something. */
    int severity = 8 * is[FENCED] + 4 * is[STALE] + 2 * is[DRAINING] + (verdict != ELIGIBLE);
    if (is_wanted(list, host, is, verdict))
        shortlist_offer(&list->worst, host, -severity, 0);
}

static json_t *host_document(const struct host *host, const struct demand *demand, int64_t now_ms)
{
    g_autofree char *detail = host_describe(host, demand, now_ms);
    return json_pack(
        "{s:s, s:s*, s:s, s:s, s:b, s:b, s:b, s:o*, s:o*, s:I, s:o, s:I, s:I}", "id", host->id,
        "region", host->traits->region, "verdict",
        exclusion_names[host_exclusion(host, demand, now_ms)], "detail", detail, "stale",
        host_is_stale(host, now_ms), "fenced", host_is_fenced(host, now_ms), "draining",
        host->draining, "heartbeat_age_seconds",
        host->heartbeat_at_ms ? amount_from_milli(MAX(0, now_ms - host->heartbeat_at_ms)) : NULL,
        "lease_remaining_seconds",
        host->expires_at_ms ? amount_from_milli(host->expires_at_ms - now_ms) : NULL, "sandboxes",
        (json_int_t)host->sandboxes, "cpu_free",
        amount_from_milli(host->total.millicpu - host->used.millicpu), "memory_mb_free",
        (json_int_t)(host->total.memory_mb - host->used.memory_mb), "disk_mb_free",
        (json_int_t)(host->total.disk_mb - host->used.disk_mb));
}

static json_t *request_document(const struct demand *demand)
{
    return json_pack("{s:s*, s:o, s:I, s:o*}", "template", demand->template, "cpu",
                     amount_from_milli(demand->size.millicpu), "memory_mb",
                     (json_int_t)demand->size.memory_mb, "disk_mb",
                     demand->size.disk_mb ? json_integer(demand->size.disk_mb) : NULL);
}

static json_t *counts_document(const struct standing_list *list)
{
    json_t *counts = json_pack("{s:I, s:I}", "total", (json_int_t)list->hosts, "eligible",
                               (json_int_t)list->verdicts[ELIGIBLE]);
    for (int i = 0; i < STANDING_COUNT; i++)
        json_object_set_new(counts, standing_names[i],
                            json_integer((json_int_t)list->standings[i]));
    return counts;
}

static void finish(struct standing_list *list, enum refusal refusal)
{
    if (refusal)
        request_refuse(list->request, refusal);
    else
        call_reply_json(list->request->call, 200, json_incref(list->reply));
    standing_list_free(list);
}

static void on_reasons(void *caller, const struct answer *answer)
{
    struct standing_list *list = caller;
    json_auto_t *reasons = answer->refusal ? NULL : json_loads(answer->document, 0, NULL);
    json_t *item;
    size_t index;
    json_array_foreach (json_object_get(list->reply, "items"), index, item)
        json_object_update(item, json_object_get(reasons, field_text(item, "id")));
    finish(list, answer->refusal);
}

static void on_scanned(void *caller, enum refusal refusal)
{
    struct standing_list *list = caller;
    const struct services *services = list->request->services;
    json_t *items = json_array();
    json_auto_t *with_reasons = json_array();
    shortlist_finish(&list->worst);
    for (unsigned i = 0; i < list->worst.entries->len; i++) {
        const struct host *host = g_array_index(list->worst.entries, struct shortlisted, i).host;
        json_t *item = host_document(host, list->demand, services->fleet->read_at_ms);
        json_array_append_new(items, item);
        if (field_flag(item, "draining") || field_flag(item, "fenced"))
            json_array_append(with_reasons, json_object_get(item, "id"));
    }
    list->reply =
        json_pack("{s:o, s:I, s:o, s:o, s:o}", "items", items, "matched",
                  (json_int_t)list->worst.offered, "request", request_document(list->demand),
                  "hosts", counts_document(list), "excluded", excluded_document(list->verdicts));
    if (refusal || !json_array_size(with_reasons))
        finish(list, refusal);
    else
        store_submit(services->store, OP_READ_REASONS, json_pack("{s:O}", "ids", with_reasons),
                     on_reasons, list);
}

static void scan(struct request *request)
{
    json_t *fields = request->fields;
    g_autoptr(shared_demand) asked = demand_from_fields(fields);
    struct standing_list *list = g_new(struct standing_list, 1);
    *list = (struct standing_list){
        .request = request,
        .demand = fleet_size_demand(request->services->fleet, asked),
        .id = field_text(fields, "id"),
        .search = field_text(fields, "search"),
        .verdict = field_text(fields, "verdict"),
        .worst = shortlist_new((size_t)field_integer(fields, "limit"), true),
    };
    for (int i = 0; i < STANDING_COUNT; i++)
        list->wanted[i] = json_object_get(fields, standing_names[i]);
    fleet_scanner_start(request->services->fleet_scanner,
                        (struct fleet_scan){ consider, on_scanned, list });
}

void handle_standing(struct request *request)
{
    request_after_read(request, scan);
}
