/* /metrics, in Prometheus's text format. It is made from memory, so it answers while the database
 * is down, and it has no series for each host, so it does not grow with the fleet. A controller
 * that has never read the fleet knows nothing of it, and gives no samples of it rather than zeros.
 */
#include <math.h>

#include "controller/background/fleet_clock.h"
#include "controller/background/fleet_timers.h"
#include "controller/background/refused_hosts.h"
#include "controller/placement/fleet_reader.h"
#include "controller/status/status.h"
#include "controller/streams/census.h"
#include "core/summary.h"
#include "http/server.h"

struct scrape {
    GString *text;
    bool has_read_fleet;
    const char *name; /* of the metric being written */
};

static void begin(struct scrape *scrape, const char *name, const char *type, const char *help)
{
    scrape->name = name;
    g_string_append_printf(scrape->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Marks a figure that comes from the database. */
static double if_read(const struct scrape *scrape, double value)
{
    return scrape->has_read_fleet ? value : NAN;
}

static void sample(struct scrape *scrape, const char *suffix, double value)
{
    if (!isnan(value))
        g_string_append_printf(scrape->text, "%s%s %.15g\n", scrape->name, suffix, value);
}

static void labelled(struct scrape *scrape, const char *label, const char *text, double value)
{
    g_autofree char *suffix = g_strdup_printf("{%s=\"%s\"}", label, text);
    sample(scrape, suffix, value);
}

static void write_heartbeat_ages(struct scrape *scrape, struct summary *summary)
{
    static const char *const quantiles[] = { "0.5", "0.95", "0.99", "1" };
    const GArray *ages = summary->heartbeat_ages;
    summary_sort_ages(summary);
    begin(scrape, "tenure_heartbeat_age_seconds", "summary",
          "Age of each host's last heartbeat, over the hosts that have sent one.");
    for (size_t i = 0; i < G_N_ELEMENTS(quantiles); i++) {
        size_t rank = (size_t)ceil(g_ascii_strtod(quantiles[i], NULL) * ages->len);
        labelled(scrape, "quantile", quantiles[i],
                 if_read(scrape, rank ? (double)g_array_index(ages, int64_t, rank - 1) / 1000 : 0));
    }
    double sum_ms = 0;
    for (unsigned i = 0; i < ages->len; i++)
        sum_ms += (double)g_array_index(ages, int64_t, i);
    sample(scrape, "_sum", if_read(scrape, sum_ms / 1000));
    sample(scrape, "_count", if_read(scrape, ages->len));
}

static void write_renew_latency(struct scrape *scrape, const struct counters *counters)
{
    begin(scrape, "tenure_lease_renew_seconds", "histogram",
          "How long renewals took, as measured on the hosts.");
    for (size_t i = 0; i < RENEW_BUCKET_COUNT; i++) {
        g_autofree char *suffix = g_strdup_printf("_bucket{le=\"%g\"}", renew_bucket_seconds[i]);
        sample(scrape, suffix, (double)counters->renew_buckets[i]);
    }
    sample(scrape, "_bucket{le=\"+Inf\"}", (double)counters->renew_count);
    sample(scrape, "_sum", counters->renew_seconds);
    sample(scrape, "_count", (double)counters->renew_count);
}

static void write_reasons(struct scrape *scrape, const struct summary *summary,
                          const struct counters *counters)
{
    begin(scrape, "tenure_hosts_excluded", "gauge",
          "The other hosts, by the first reason that holds.");
    for (int i = 0; i < EXCLUSION_COUNT; i++)
        labelled(scrape, "reason", exclusion_names[i],
                 if_read(scrape, (double)summary->verdicts[i]));

    begin(scrape, "tenure_refusals_total", "counter",
          "Requests refused for want of a host, by their nearest miss.");
    for (int i = 0; i <= EXCLUSION_COUNT; i++)
        labelled(scrape, "reason", i == ELIGIBLE ? "no_hosts" : exclusion_names[i],
                 (double)counters->refusals[i]);

    begin(scrape, "tenure_zero_row_writes_total", "counter", "Hosts' writes that touched no row.");
    for (int i = 0; i < ZERO_ROW_REASON_COUNT; i++)
        labelled(scrape, "reason", refusal_word(zero_row_reasons[i]),
                 (double)counters->zero_row_writes[i]);

    begin(scrape, "tenure_negative_rereads_total", "counter",
          "Times that the snapshot had no host and the database was read, by what came of it.");
    labelled(scrape, "outcome", "placed", (double)counters->rereads_placed);
    labelled(scrape, "outcome", "refused", (double)counters->rereads_refused);
}

static void write_store_errors(struct scrape *scrape, const struct store *store)
{
    begin(scrape, "tenure_store_errors_total", "counter",
          "Transactions that failed, by what their error means.");
    for (int i = 0; i < ERROR_CLASS_COUNT; i++)
        labelled(scrape, "class", error_class_names[i], (double)store_error_count(store, i));
}

static void write_plain(struct scrape *scrape, const struct services *services,
                        const struct summary *summary)
{
    const struct counters *counters = services->counters;
    const struct timing *timing = &services->config->timing;
    int64_t snapshot_age_ms =
        fleet_reader_now_ms(services->fleet_reader) - services->fleet->read_at_ms;

    const struct queue_entry *oldest = g_queue_peek_head(&services->queue->queued);
    int64_t longest_wait_ms = oldest ? MAX(services->fleet->read_at_ms - oldest->since_ms, 0) : 0;

    /* clang-format off */
    const struct { const char *name; double value; const char *help; } metrics[] = {
        { "tenure_hosts", if_read(scrape, (double)summary->hosts), "Registered hosts." },
        { "tenure_hosts_eligible", if_read(scrape, (double)summary->verdicts[ELIGIBLE]),
          "Hosts that could take a sandbox of the template base, at its default size." },
        { "tenure_hosts_stale", if_read(scrape, (double)summary->stale),
          "Hosts whose heartbeat is too old." },
        { "tenure_hosts_fenced", if_read(scrape, (double)summary->fenced),
          "Hosts with no live lease." },
        { "tenure_hosts_draining", if_read(scrape, (double)summary->draining),
          "Hosts under a drain hold." },
        { "tenure_hosts_refused",
          if_read(scrape, (double)refused_hosts_count(services->refused_hosts)),
          "Hosts with no lease in whose name requests get 401, from any controller." },
        { "tenure_host_flaps_total", (double)counters->flaps,
          "Hosts that were stale or expired, and eligible again within one detection window." },
        { "tenure_heartbeats_total", (double)counters->heartbeats, "Heartbeats taken." },
        { "tenure_renewals_total", (double)counters->renewals, "Leases granted or renewed." },
        { "tenure_placements_total", (double)counters->placements, "New sandboxes placed." },
        { "tenure_moves_total", (double)counters->moves, "Sandboxes placed again." },
        { "tenure_restarts_total", (double)counters->restarts,
          "Main processes that were started again in place." },
        { "tenure_queue_length", if_read(scrape, services->queue->queued.length), "Sandboxes that are queued." },
        { "tenure_queue_oldest_seconds", if_read(scrape, (double)longest_wait_ms / 1000),
          "How long the oldest of them has waited." },
        { "tenure_queue_timeouts_total", (double)counters->queue_timeouts,
          "Queued sandboxes that failed because their time was up." },
        { "tenure_replacements_waiting",
          if_read(scrape, (double)queue_count_replacements(services->queue)),
          "Sandboxes that have lost their host and fit on no other." },
        { "tenure_quota_refusals_total", (double)counters->over_quota,
          "Requests refused as quota_exceeded." },
        { "tenure_hosts_reclaimed_total", (double)counters->reclaimed_hosts,
          "Silent hosts whose grace ran out." },
        { "tenure_sandboxes_unconfirmed", if_read(scrape, (double)counters->unconfirmed),
          "Sandboxes with replace_when=confirmed that wait for word of their copy." },
        { "tenure_hosts_switched_off_total", (double)counters->switched_off,
          "Hosts that power fencing has seen to be off." },
        { "tenure_power_fences_failing", if_read(scrape, (double)counters->failing_power_fences),
          "Barred hosts that the last attempt failed to switch off." },
        { "tenure_overloaded_total", (double)counters->overloaded,
          "Requests refused as overloaded." },
        { "tenure_brake_engaged", if_read(scrape, fleet_clock_is_braked(services->fleet_clock)),
          "1 while the fleet clock stands still." },
        { "tenure_store_up", !store_trouble(services->store),
          "1 while the database takes writes." },
        { "tenure_snapshot_age_seconds", if_read(scrape, (double)snapshot_age_ms / 1000),
          "Time since the hosts were last read; the figures on hosts are from then." },
        { "tenure_renew_interval_seconds", (double)timing->renew_interval_ms / 1000,
          "The fleet's renew interval." },
        { "tenure_stale_after_seconds", (double)timing->stale_after_ms / 1000,
          "The stale threshold in force." },
        { "tenure_lease_ttl_seconds", (double)timing->lease_ttl_ms / 1000,
          "The fleet's lease TTL." },
        { "tenure_controllers_disagreeing",
          if_read(scrape, (double)fleet_timers_disagreeing(services->fleet_timers)),
          "Live controllers whose flags are not the fleet's timers, while flags set those." },
        { "tenure_start_time_seconds", (double)counters->since_us / G_USEC_PER_SEC,
          "When this controller started, and its counters with it." },
        { "tenure_http_connections", (double)http_server_connections(services->http),
          "Open connections." },
        { "tenure_streams", (double)census_count(services->streams),
          "Execs, transfers, logs and ports that are open as streams." },
        { "tenure_tokens_expiring",
          if_read(scrape, (double)auth_count_expiring(services->auth)),
          "Tokens made to last a day or more that have under a quarter of that left, and under 14 days." },
        { "tenure_tls_certificate_expiry_timestamp_seconds",
          (double)http_server_certificate_expiry(services->http),
          "When the certificate being served expires; 0 without TLS." },
    };
    /* clang-format on */

    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        const char *name = metrics[i].name;
        begin(scrape, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge",
              metrics[i].help);
        sample(scrape, "", metrics[i].value);
    }
}

static void reply_with_metrics(struct request *request)
{
    const struct services *services = request->services;
    g_autoptr(GString) text = g_string_new(NULL);
    struct scrape scrape = { text, services->fleet->read_at_ms != 0 };

    write_heartbeat_ages(&scrape, request->summary);
    write_renew_latency(&scrape, services->counters);
    write_reasons(&scrape, request->summary, services->counters);
    write_store_errors(&scrape, services->store);
    write_plain(&scrape, services, request->summary);
    call_reply(request->call, 200, "text/plain; version=0.0.4; charset=utf-8", text->str,
               text->len);
}

static void on_read(void *request, enum refusal refusal)
{
    (void)refusal; /* the last snapshot serves */
    request_summarise(request, reply_with_metrics);
}

void handle_metrics(struct request *request)
{
    struct services *services = request->services;
    if (fleet_reader_is_behind(services->fleet_reader) && store_is_up(services->store))
        fleet_reader_after_read(services->fleet_reader, on_read, request);
    else
        on_read(request, REFUSAL_NONE);
}
