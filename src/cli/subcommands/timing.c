/* tenure timing, which shows the fleet's timers, and with any flag changes them first. */
#include <math.h>
#include <stdlib.h>

#include "base/duration.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

const struct flag timing_flags[] = {
    { "renew-interval", FLAG_DURATION, "DURATION", "How often hosts renew and heartbeat",
      "renew_interval_ms" },
    { "lease-ttl", FLAG_DURATION, "DURATION", "How long a renewal lasts; at least three intervals",
      "lease_ttl_ms" },
    { "stale-after", FLAG_DURATION, "DURATION",
      "The heartbeat age at which a host gets no new work; over 1.5 intervals", "stale_after_ms" },
    { "reclaim-grace", FLAG_DURATION, "DURATION",
      "The wait after a lease's horizon, for new sandboxes that set none", "reclaim_grace_ms" },
    { "reason", FLAG_TEXT, "TEXT", "Why, for the history", "reason" },
    { NULL },
};

#define DURATION_OF(object, field) DURATION_TEXT(field_integer(object, field))

static char *cell_duration(const json_t *timing, const char *field)
{
    return g_strdup(DURATION_OF(timing, field));
}

static char *cell_stale_after(const json_t *timing, const char *field)
{
    json_t *held = json_object_get(timing, "held");
    if (!held)
        return cell_duration(timing, field);
    int64_t remaining_ms = (field_integer(held, "remaining_ms") / 1000 + 1) * 1000;
    return g_strdup_printf("%s; the earlier %s holds for another %s", DURATION_OF(timing, field),
                           DURATION_OF(held, field), DURATION_TEXT(remaining_ms));
}

static char *cell_source(const json_t *timing, const char *field)
{
    return g_strdup(g_str_equal(text_or_empty(timing, field), "flags")
                        ? "the controllers' flags"
                        : "`tenure timing`; the controllers' flags are ignored");
}

static const struct column timing_record[] = {
    { "Renew interval", "renew_interval_ms", cell_duration },
    { "Stale after", "stale_after_ms", cell_stale_after },
    { "Lease TTL", "lease_ttl_ms", cell_duration },
    { "Reclaim grace", "reclaim_grace_ms", cell_duration },
    { "Detection window", "detection_window_ms", cell_duration },
    { "Set by", "set_by", cell_source },
    { NULL },
};

static void print_timing(const json_t *timing)
{
    print_record(timing_record, timing);
    size_t index;
    json_t *flags;
    json_array_foreach (json_object_get(timing, "disagreeing"), index, flags) {
        bool has_grace = json_object_get(flags, "reclaim_grace_ms");
        say("The controller %s, of Tenure %s, disagrees: it was started with "
            "--renew-interval %s "
            "--stale-after %s --lease-ttl %s%s%s.",
            text_or_empty(flags, "controller"), text_or_empty(flags, "version"),
            DURATION_OF(flags, "renew_interval_ms"), DURATION_OF(flags, "stale_after_ms"),
            DURATION_OF(flags, "lease_ttl_ms"), has_grace ? " --reclaim-grace " : "",
            has_grace ? DURATION_OF(flags, "reclaim_grace_ms") : "");
    }
}

int timing_main(struct invocation *invocation)
{
    json_auto_t *changes = flag_fields(invocation);
    const char *name;
    json_t *value;
    json_object_foreach (changes, name, value) {
        if (json_is_number(value))
            json_object_set_new(changes, name,
                                json_integer(llround(json_number_value(value) * 1000)));
    }
    bool sets = json_object_size(changes) > 0;
    json_auto_t *timing =
        remote_ask(invocation, sets ? "PATCH" : "GET", "/v1/timing", sets ? changes : NULL);
    if (invocation->json)
        print_json(timing);
    else
        print_timing(timing);
    return EXIT_SUCCESS;
}
