/* How each host stands, worst first: the list that the status page shows. */
#include <string.h>

#include "controller/status/status.h"
#include "core/summary.h"

struct listed_host {
    const struct host *host;
    enum exclusion verdict;
    int severity;
};

/* Silence comes before what was done on purpose, and that before a lack of something. */
static int severity(const struct host *host, enum exclusion verdict, int64_t now_ms)
{
    return 8 * host_is_fenced(host, now_ms) + 4 * host_is_stale(host, now_ms) + 2 * host->draining +
           (verdict != ELIGIBLE);
}

static int worst_first(const void *left, const void *right)
{
    const struct listed_host *a = left, *b = right;
    return a->severity != b->severity ? b->severity - a->severity
                                      : strcmp(a->host->id, b->host->id);
}

static json_t *entry_document(const struct fleet *fleet, const struct listed_host *entry,
                              struct demand *demand)
{
    const struct host *host = entry->host;
    int64_t now_ms = fleet->read_at_ms;
    summary_verdict(fleet, host, demand);
    g_autofree char *detail = host_describe(host, demand, now_ms);
    return json_pack(
        "{s:s, s:s*, s:s, s:s, s:b, s:b, s:b, s:o*, s:o*, s:I, s:o, s:I}", "id", host->id, "region",
        host->traits->region, "verdict", exclusion_names[entry->verdict], "detail", detail, "stale",
        host_is_stale(host, now_ms), "fenced", host_is_fenced(host, now_ms), "draining",
        host->draining, "heartbeat_age_seconds",
        host->heartbeat_at_ms ? amount_from_milli(MAX(0, now_ms - host->heartbeat_at_ms)) : NULL,
        "lease_remaining_seconds",
        host->expires_at_ms ? amount_from_milli(host->expires_at_ms - now_ms) : NULL, "sandboxes",
        (json_int_t)host->sandboxes, "cpu_free",
        amount_from_milli(host->total.millicpu - host->used.millicpu), "memory_mb_free",
        (json_int_t)(host->total.memory_mb - host->used.memory_mb));
}

static void reply_with_hosts(struct request *request)
{
    const struct fleet *fleet = request->services->fleet;
    const char *search = field_text(request->fields, "search");
    const char *wanted = field_text(request->fields, "verdict");
    g_autoptr(shared_demand) demand = demand_new();
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct listed_host));

    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        enum exclusion verdict = summary_verdict(fleet, host, demand);
        struct listed_host entry = { host, verdict, severity(host, verdict, fleet->read_at_ms) };
        if ((!search || strstr(host->id, search)) &&
            (!wanted || strcmp(wanted, exclusion_names[verdict]) == 0))
            g_array_append_val(entries, entry);
    }
    g_array_sort(entries, worst_first);

    json_t *items = json_array();
    for (unsigned i = 0; i < entries->len && i < field_integer(request->fields, "limit"); i++)
        json_array_append_new(
            items, entry_document(fleet, &g_array_index(entries, struct listed_host, i), demand));
    call_reply_json(request->call, 200,
                    json_pack("{s:o, s:I}", "items", items, "matched", (json_int_t)entries->len));
}

void handle_standing(struct request *request)
{
    request_after_read(request, reply_with_hosts);
}
