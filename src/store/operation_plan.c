#include "store/operation_plan.h"

#include <string.h>

#include "store/schema.h"

extern const struct built_in_file statement_files[];

/* Each lock statement, and the ones that wait for the same rows. */
static const struct {
    const char *lock;
    const char *waits[3];
} lockings[] = {
    { "lock_leases", { "wait_leases" } },
    { "lock_agents", { "wait_agents" } },
    { "lock_all", { "wait_leases", "wait_agents", "wait_sandboxes" } },
};

static const struct built_in_file *statement(const char *name)
{
    g_autofree char *file_name = g_strconcat(name, ".sql", NULL);
    const struct built_in_file *file = built_in_find(statement_files, file_name);
    if (!file)
        g_error("no statement %s is built in", file_name);
    return file;
}

void operation_plan_init(struct operation_plan *plan, const struct operation *operation)
{
    g_auto(GStrv) names = g_strsplit(operation->statements, " ", 0);
    g_assert(g_strv_length(names) + G_N_ELEMENTS(plan->waits) <= STATEMENTS_MAX);

    plan->statements[0] = statement("begin");
    for (size_t i = 0; names[i]; i++) {
        plan->statements[i + 1] = statement(names[i]);
        for (size_t kind = 0; kind < G_N_ELEMENTS(lockings); kind++) {
            if (strcmp(names[i], lockings[kind].lock) != 0)
                continue;
            plan->lock_index = i + 1;
            for (size_t wait = 0; wait < 3 && lockings[kind].waits[wait]; wait++)
                plan->waits[wait] = statement(lockings[kind].waits[wait]);
        }
    }
}

static void write_settings(char text[SETTINGS_SIZE], const json_t *settings)
{
    size_t length = json_dumpb(settings, text, SETTINGS_SIZE, JSON_COMPACT);
    g_assert(length < SETTINGS_SIZE);
    text[length] = '\0';
}

void operation_plan_retime(struct operation_plan *plan, const struct operation *operation,
                           const struct timing *timing)
{
    bool urgent = operation->lane <= LANE_CLOCK;
    plan->deadline_ms = urgent ? timing->urgent_deadline_ms : timing->deadline_ms;
    plan->deadline_ms = MAX(plan->deadline_ms, operation->deadline_ms);

    json_t *settings = json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:I, s:b, s:i}", "renew_interval_ms",
        (json_int_t)timing->renew_interval_ms, "lease_ttl_ms", (json_int_t)timing->lease_ttl_ms,
        "stale_after_ms", (json_int_t)timing->stale_after_ms, "tick_ms",
        (json_int_t)timing->tick_ms, "claim_timeout_ms", (json_int_t)timing->claim_timeout_ms,
        "deadline_ms", (json_int_t)plan->deadline_ms, "scans", operation->scans, "logic_version",
        schema_logic_version());
    json_object_set_new(settings, "lane",
                        json_string(operation->lane == LANE_REPORTS ? "reports" : ""));
    write_settings(plan->settings, settings);
    json_object_set_new(settings, "lane", json_string("bulk"));
    write_settings(plan->bulk_settings, settings);
    json_decref(settings);
}
