/* tenure advise, which helps to choose a lease TTL. The controller records how long its hosts
 * have really been silent, and works out what each of several TTLs would have done. This prints
 * that table, and names the shortest TTL that would have fenced no live host. */
#include <math.h>
#include <stdlib.h>

#include "base/duration.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

static char *cell_ttl(const json_t *row, const char *field)
{
    return g_strconcat(DURATION_TEXT((int64_t)field_number(row, field)),
                       field_flag(row, "current") ? " (now)" : "", NULL);
}

static char *cell_exact_seconds(const json_t *row, const char *field)
{
    return g_strdup(DURATION_TEXT(llround(field_number(row, field) * 1000)));
}

static const struct column ttl_columns[] = {
    { "TTL", "ttl_ms", cell_ttl },
    { "HOSTS_FENCED_WRONGLY", "hosts_fenced" },
    { "TIMES", "wrong_fences" },
    { "TIMES_A_DAY", "wrong_fences_per_day" },
    { "DEATH_NOTICED_IN", "detection_seconds", cell_exact_seconds },
    { "WRITES/S", "writes_per_second" },
    { "AT_SAME_RATIO", "writes_per_second_at_same_ratio" },
    { NULL },
};

/* The shortest TTL that would have fenced no live host; NULL if each would have. */
static const json_t *shortest_safe(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (field_number(json_array_get(rows, i), "wrong_fences") == 0)
            return json_array_get(rows, i);
    return NULL;
}

static void print_advice(const json_t *advice)
{
    const json_t *rows = json_object_get(advice, "ttls"), *safe = shortest_safe(rows);
    int64_t observed_s = (int64_t)field_number(advice, "observed_ms") / 1000;
    say("%.0f hosts renew every %s. In %s they had %.0f silences of over two intervals.",
        field_number(advice, "hosts"),
        DURATION_TEXT((int64_t)field_number(advice, "renew_interval_ms")),
        DURATION_TEXT(observed_s * 1000), field_number(advice, "silences"));
    say_blank();
    print_table(stdout, ttl_columns, rows);
    say_blank();
    say("AT_SAME_RATIO is the writes a second if the interval were scaled with the TTL.");
    if (!field_flag(advice, "enough_data"))
        say("Too little data to advise: that takes a day and 100,000 renewals. A zero above means "
            "only that it has not happened yet.");
    else if (safe)
        say("The shortest of these that would have fenced no live host is %s.",
            DURATION_TEXT((int64_t)field_number(safe, "ttl_ms")));
    else
        say("Each of these would have fenced a live host; the longest silence was %.0f s.",
            field_number(advice, "longest_seconds"));
}

int advise_main(struct invocation *invocation)
{
    json_auto_t *advice = remote_ask(invocation, "GET", "/v1/advice", NULL);
    if (invocation->json)
        print_json(advice);
    else
        print_advice(advice);
    return EXIT_SUCCESS;
}
