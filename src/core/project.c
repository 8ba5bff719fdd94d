#include "core/project.h"

#include <glib.h>

struct project *project_new(const char *name)
{
    struct project *project = g_new0(struct project, 1);
    project->name = g_strdup(name);
    project_reset(project);
    return project;
}

void project_reset(struct project *project)
{
    amounts_clear_custom(&project->limits);
    amounts_clear_custom(&project->used);
    g_free(project->kept_on);
    *project = (struct project){ project->name,
                                 1,
                                 { NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT },
                                 .pending = project->pending,
                                 .kept = project->kept,
                                 .queued_limit = NO_LIMIT };
}

void project_free(void *pointer)
{
    struct project *project = pointer;
    project_reset(project);
    amounts_clear_custom(&project->pending);
    amounts_clear_custom(&project->kept);
    g_free(project->name);
    g_free(project);
}

/* Not amounts_add_custom, to which 0 is the same as nothing. */
void project_limit_custom(struct project *project, const char *name, int64_t milli)
{
    struct amounts *limits = &project->limits;
    limits->custom = g_renew(struct resource, limits->custom, limits->custom_count + 1);
    limits->custom[limits->custom_count++] = (struct resource){ g_strdup(name), milli };
}

static bool is_over(struct excess excess)
{
    return excess.limit != NO_LIMIT && excess.needed &&
           excess.used + excess.kept + excess.needed > excess.limit;
}

static struct excess find_excess(const struct project *project, const struct amounts *pending,
                                 const struct amounts *size)
{
    const struct amounts *limits = &project->limits, *used = &project->used, *kept = &project->kept;
#define EXCESS(name, member, unit)                                                             \
    {                                                                                          \
        name, limits->member, used->member + pending->member, size->member, unit, kept->member \
    }
    const struct excess plain[] = {
        EXCESS("cpu", millicpu, 1000),
        EXCESS("memory_mb", memory_mb, 1),
        EXCESS("disk_mb", disk_mb, 1),
        EXCESS("sandboxes", net_slots, 1),
    };
#undef EXCESS
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        if (is_over(plain[i]))
            return plain[i];
    for (size_t i = 0; i < limits->custom_count; i++) {
        const char *name = limits->custom[i].name;
        struct excess custom = { name,
                                 limits->custom[i].milli,
                                 amounts_custom(used, name) + amounts_custom(pending, name),
                                 amounts_custom(size, name),
                                 1000,
                                 amounts_custom(kept, name) };
        if (is_over(custom))
            return custom;
    }
    return (struct excess){ 0 };
}

struct excess project_excess(const struct project *project, const struct amounts *size)
{
    return find_excess(project, &(struct amounts){ 0 }, size);
}

bool project_has_room(const struct project *project, const struct amounts *size)
{
    return !find_excess(project, &project->pending, size).name;
}

static double part(int64_t held, int64_t total)
{
    return total > 0 ? (double)held / (double)total : 0;
}

double project_load(const struct project *project, const struct totals *fleet_total)
{
    const struct amounts *used = &project->used, *pending = &project->pending;
    double most = part(used->millicpu + pending->millicpu, fleet_total->millicpu);
    most = MAX(most, part(used->memory_mb + pending->memory_mb, fleet_total->memory_mb));
    most = MAX(most, part(used->disk_mb + pending->disk_mb, fleet_total->disk_mb));
    for (size_t i = 0; i < used->custom_count + pending->custom_count; i++) {
        const char *name = i < used->custom_count ? used->custom[i].name
                                                  : pending->custom[i - used->custom_count].name;
        most = MAX(most, part(amounts_custom(used, name) + amounts_custom(pending, name),
                              totals_custom(fleet_total, name)));
    }
    return most / project->share;
}
