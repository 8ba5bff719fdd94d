/* Runs three designs of liveness, and two variants of ours, through the same seeded faults. Prints
 * a Markdown table. Usage: designs [SEED [HOSTS [HOURS]]] */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "world.h"

static const struct design designs[] = {
    { "Heartbeat only", .heartbeats = true, .jitter = true },
    { "Lease only", .leases = true, .jitter = true },
    { "Tenure", true, true, true, .jitter = true },
    { "Tenure without jitter", true, true, true },
    { "Tenure caching negatives", true, true, true, .jitter = true, .caches_negatives = true },
};

static unsigned argument(int argc, char **argv, int index, unsigned fallback, unsigned least)
{
    guint64 value = fallback;
    if (index < argc &&
        !g_ascii_string_to_unsigned(argv[index], 10, least, 1000000, &value, NULL)) {
        fputs("usage: designs [SEED [HOSTS [HOURS]]]\n", stderr);
        exit(2);
    }
    return (unsigned)value;
}

int main(int argc, char **argv)
{
    unsigned seed = argument(argc, argv, 1, 1, 0), hosts = argument(argc, argv, 2, 100, 2);
    int64_t length_ms = (int64_t)argument(argc, argv, 3, 168, 1) * 3600000;

    puts("| Design | No new work after (s) | Taken over after (s) | Wrong evictions "
         "| Split-brain writes | Busiest tick (renewals) | False refusals "
         "|\n|---|---|---|---|---|---|---|");
    for (size_t i = 0; i < G_N_ELEMENTS(designs); i++) {
        struct tally tally = world_run(&designs[i], seed, hosts, length_ms);
        double death_ms = 1000.0 * (double)MAX(tally.deaths, 1);
        printf("| %s | %.0f | %.0f | %" PRId64 " | %" PRId64 " | %" PRId64 " | %" PRId64 " |\n",
               designs[i].name, (double)tally.noticed_ms / death_ms,
               (double)tally.taken_over_ms / death_ms, tally.wrong_evictions,
               tally.split_brain_writes, tally.busiest_tick, tally.false_refusals);
    }
    return 0;
}
