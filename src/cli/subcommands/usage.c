/* tenure usage: what projects have reserved in a period. The controller does the sums, and writes
 * the CSV too, so that the rule that keeps formulas out of it has one home. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

enum { REPORT_TIMEOUT_MS = 10 * 60 * 1000 };

const struct flag usage_flags[] = {
    { "project", FLAG_TEXT, "PROJECT", "Only this project", "project" },
    { "from", FLAG_TEXT, "TIME", "From this date or time, in UTC unless it names a zone", "from" },
    { "to", FLAG_TEXT, "TIME", "Up to this one, which is left out (default: now)", "to" },
    { "by", FLAG_TEXT, "KEY", "A row for each value of this metadata key", "by" },
    { "csv", FLAG_SWITCH, NULL, "Print CSV" },
    { NULL },
};

/* Never with an exponent, however large. */
static char *cell_total(const json_t *item, const char *field)
{
    return g_strdup_printf("%.1f", field_number(item, field));
}

static void print_totals(const json_t *items, bool has_values)
{
    struct column columns[] = {
        { "PROJECT", "project" },
        { "VALUE", "value" },
        { "COPIES", "copies" },
        { "CPU_SECONDS", "cpu_seconds", cell_total },
        { "MEMORY_MB_SECONDS", "memory_mb_seconds", cell_total },
        { "LOST_CPU_SECONDS", "lost_cpu_seconds", cell_total },
        { "LOST_MEMORY_MB_SECONDS", "lost_memory_mb_seconds", cell_total },
        { NULL },
    };
    if (!has_values)
        columns[1] = columns[0];
    print_table(stdout, has_values ? columns : columns + 1, items);
}

/* A file gets the values exactly, and a terminal gets them escaped. */
static void print_csv(const struct tenure_reply *reply)
{
    if (!isatty(STDOUT_FILENO)) {
        fwrite(reply->body, 1, reply->size, stdout);
        return;
    }
    g_auto(GStrv) lines = g_strsplit(reply->body, "\r\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            say("%s", *line);
}

int usage_main(struct invocation *invocation)
{
    bool csv = flag_given(invocation, "csv");
    if (csv && invocation->json)
        quit(EXIT_MISUSE, "give --csv or --json, not both");
    json_auto_t *query = flag_fields(invocation);
    if (csv)
        json_object_set_new(query, "format", json_string("csv"));
    g_autofree char *path = query_path("/v1/usage", query);
    struct tenure_request request = { .path = path, .timeout_ms = REPORT_TIMEOUT_MS, .raw = csv };
    g_auto(Reply) reply = { 0 };
    if (!tenure_client_call(remote_client(invocation), &request, &reply))
        remote_quit(&reply);
    if (csv)
        print_csv(&reply);
    else if (invocation->json)
        print_json(reply.json);
    else
        print_totals(json_object_get(reply.json, "items"), flag_given(invocation, "by"));
    return EXIT_SUCCESS;
}
