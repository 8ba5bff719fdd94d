#include "shim/restart.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define OOM_KILLS "oom_kill "

bool restart_is_wanted(const char *policy, int exit_code)
{
    return policy &&
           (strcmp(policy, "always") == 0 || (strcmp(policy, "on_failure") == 0 && exit_code != 0));
}

int64_t restart_delay_ms(int64_t last_delay_ms, int64_t ran_ms)
{
    if (last_delay_ms == 0 || ran_ms >= RESTART_STEADY_MS)
        return RESTART_FIRST_MS;
    return MIN(2 * last_delay_ms, RESTART_LONGEST_MS);
}

int64_t restart_count_oom_kills(const char *cgroup)
{
    if (!cgroup)
        return 0;
    char path[PATH_MAX], line[64];
    snprintf(path, sizeof path, "%s/memory.events", cgroup);
    FILE *events = fopen(path, "re");
    if (!events)
        return 0;
    int64_t count = 0;
    while (fgets(line, sizeof line, events)) {
        if (strncmp(line, OOM_KILLS, strlen(OOM_KILLS)) == 0)
            count = strtoll(line + strlen(OOM_KILLS), NULL, 10);
    }
    fclose(events);
    return count;
}
