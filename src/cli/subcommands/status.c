/* The fleet as a whole: tenure status, brake and audit. The controller does the counting and the
 * checking. This file puts its replies into words, and an audit's result into the exit status. */
#include <stdlib.h>

#include "base/duration.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"
#include "cli/views.h"

enum { AUDIT_TIMEOUT_MS = 120000, FAULTS_NAMED = 3, QUEUES_NAMED = 5 };

static char *cell_hosts(const json_t *fleet, const char *field)
{
    json_t *hosts = json_object_get(fleet, field);
    return g_strdup_printf("%.0f: %.0f eligible, %.0f stale, %.0f fenced, %.0f draining",
                           field_number(hosts, "total"), field_number(hosts, "eligible"),
                           field_number(hosts, "stale"), field_number(hosts, "fenced"),
                           field_number(hosts, "draining"));
}

static char *brake_words(const json_t *brake)
{
    return g_strdup_printf("%s (mode %s); %.0f of the %.0f hosts counted are silent",
                           field_flag(brake, "engaged") ? "engaged, so no host is reclaimed"
                                                        : "off",
                           text_or_empty(brake, "mode"), field_number(brake, "silent"),
                           field_number(brake, "counted"));
}

static char *cell_brake(const json_t *fleet, const char *field)
{
    return brake_words(json_object_get(fleet, field));
}

static char *cell_timing(const json_t *fleet, const char *field)
{
    json_t *timing = json_object_get(fleet, field);
    return g_strdup_printf("renew every %s, stale after %s, fenced after %s, reclaimed %s later",
                           DURATION_TEXT((int64_t)field_number(timing, "renew_interval_ms")),
                           DURATION_TEXT((int64_t)field_number(timing, "stale_after_ms")),
                           DURATION_TEXT((int64_t)field_number(timing, "lease_ttl_ms")),
                           DURATION_TEXT((int64_t)field_number(timing, "reclaim_grace_ms")));
}

static const struct column fleet_record[] = {
    { "Controller", "url" },
    { "Version", "version" },
    { "Hosts", "hosts", cell_hosts },
    { "Excluded", "excluded", cell_counts },
    { "Faults", "faults" },
    { "Next request", "next" },
    { "Sandboxes", "sandboxes", cell_counts },
    { "Queued", "queued" },
    { "Orphans", "orphans" },
    { "Refused hosts", "refused_hosts" },
    { "Brake", "brake", cell_brake },
    { "Timing", "timing", cell_timing },
    { "Disagreeing", "disagreeing" },
    { NULL },
};

/* Names a few hosts that report a fault. It reads one page, to stay quick on any fleet. */
static json_t *describe_faults(struct invocation *invocation)
{
    json_auto_t *page = remote_ask(invocation, "GET", "/v1/agents?limit=1000", NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    size_t index, faulty = 0;
    json_t *host;
    json_array_foreach (json_object_get(page, "items"), index, host) {
        g_autofree char *fault = host_fault(host);
        if (fault && faulty++ < FAULTS_NAMED)
            g_string_append_printf(text, "%s%s (%s)", text->len ? ", " : "",
                                   text_or_empty(host, "id"), fault);
    }
    if (faulty == 0)
        g_string_assign(text, "none");
    if (faulty > FAULTS_NAMED)
        g_string_append_printf(text, " and %zu more", faulty - FAULTS_NAMED);
    if (listing_goes_on(page, NULL))
        g_string_append_printf(text, " among the first %zu hosts; `tenure hosts` reads all", index);
    return json_string(text->str);
}

/* Names a few of the projects that have sandboxes queued. */
static json_t *describe_queues(struct invocation *invocation)
{
    json_auto_t *projects = remote_list(invocation, "/v1/projects", NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    size_t index, waiting = 0;
    json_t *project;
    json_array_foreach (projects, index, project) {
        double queued = field_number(json_object_get(project, "used"), "queued");
        if (queued > 0 && waiting++ < QUEUES_NAMED)
            g_string_append_printf(text, "%s%.0f of %s", text->len ? ", " : "", queued,
                                   text_or_empty(project, "name"));
    }
    if (waiting > QUEUES_NAMED)
        g_string_append(text, " and more; `tenure project` lists all");
    return waiting ? json_string(text->str) : json_null();
}

/* Names the controllers whose flags are not the fleet's timers. */
static json_t *describe_disagreement(struct invocation *invocation)
{
    json_auto_t *timing = remote_find(invocation, "/v1/timing");
    g_autoptr(GString) names = g_string_new(NULL);
    size_t index;
    json_t *flags;
    json_array_foreach (json_object_get(timing, "disagreeing"), index, flags)
        g_string_append_printf(names, "%s%s", index ? ", " : "",
                               text_or_empty(flags, "controller"));
    return names->len ? json_sprintf("the flags of %s; see `tenure timing`", names->str) : NULL;
}

int status_main(struct invocation *invocation)
{
    json_auto_t *fleet = remote_ask(invocation, "GET", "/v1/fleet", NULL);
    if (invocation->json) {
        print_json(fleet);
        return EXIT_SUCCESS;
    }
    json_auto_t *explanation = remote_ask(invocation, "POST", "/v1/explain?limit=1", NULL);
    g_autofree char *next = explanation_summary(explanation);
    json_object_set_new(fleet, "next", json_string(next));
    json_object_set_new(fleet, "faults", describe_faults(invocation));
    if (field_number(json_object_get(fleet, "sandboxes"), "queued") > 0)
        json_object_set_new(fleet, "queued", describe_queues(invocation));
    json_t *disagreement = describe_disagreement(invocation);
    if (disagreement)
        json_object_set_new(fleet, "disagreeing", disagreement);
    json_object_set_new(fleet, "url", json_string(tenure_client_url(invocation->client)));
    print_record(fleet_record, fleet);
    return EXIT_SUCCESS;
}

int brake_main(struct invocation *invocation)
{
    const char *mode = operand(invocation, 0);
    json_auto_t *body = mode ? json_pack("{ss}", "mode", mode) : NULL;
    json_auto_t *brake = remote_ask(invocation, NULL, "/v1/brake", body);
    g_autofree char *words = brake_words(brake);
    if (invocation->json)
        print_json(brake);
    else
        say("The brake is %s.", words);
    return EXIT_SUCCESS;
}

static char *cell_result(const json_t *check, const char *field)
{
    return g_strdup(field_number(check, field) > 0 ? "FAILED" : "ok");
}

static const struct column check_columns[] = {
    { "CHECK", "name" },
    { "RESULT", "violations", cell_result, "FAILED" },
    { "VIOLATIONS", "violations" },
    { "PROMISE", "promise" },
    { NULL },
};

static void print_checks(const json_t *checks)
{
    print_table(stdout, check_columns, checks);
    size_t index, place;
    json_t *check, *example;
    json_array_foreach (checks, index, check)
        json_array_foreach (json_object_get(check, "examples"), place, example)
            say("%s: %s", text_or_empty(check, "name"), json_string_value(example));
}

int audit_main(struct invocation *invocation)
{
    struct tenure_request request = { .path = "/v1/audit", .timeout_ms = AUDIT_TIMEOUT_MS };
    json_auto_t *audit = remote_try(invocation, NULL, &request);
    if (audit && invocation->json)
        print_json(audit);
    else if (audit)
        print_checks(json_object_get(audit, "checks"));
    return field_flag(audit, "ok") ? EXIT_SUCCESS : EXIT_FAILURE;
}
