#include "core/host.h"

#include <string.h>

const char *const exclusion_names[] = {
    "draining",         "stale_heartbeat", "expired_lease",
    "cannot_start",     "constraint",      "missing_feature",
    "missing_artifact", "spread",          "insufficient_capacity",
    "kept_room",        "eligible",        NULL,
};

static const struct amounts nothing;

struct host *host_new(const char *id)
{
    struct host *host = g_rc_box_new0(struct host);
    host->id = g_strdup(id);
    host->traits = traits_new();
    host->site = (struct site){ host->id, host->traits };
    host->stale_noted = true;
    return host;
}

struct host *host_ref(struct host *host)
{
    return g_rc_box_acquire(host);
}

static void clear(void *box)
{
    struct host *host = box;
    amounts_clear_custom(&host->total);
    amounts_clear_custom(&host->used);
    amounts_clear_custom(&host->pending);
    amounts_clear_custom(&host->kept);
    amounts_clear_custom(&host->kept_for_moves);
    amounts_clear_custom(&host->counted);
    site_clear_members(&host->site);
    g_clear_pointer(&host->site.groups, groups_unref);
    g_free(host->id);
    traits_unref(host->traits);
}

void host_unref(void *host)
{
    g_rc_box_release_full(host, clear);
}

static bool contains(char *const *list, const char *text)
{
    return list && g_strv_contains((const char *const *)list, text);
}

bool host_has_artifact(const struct host *host, const char *name)
{
    return contains(host->traits->artifacts, name);
}

bool host_has_feature(const struct host *host, const char *name)
{
    return contains(host->traits->features, name);
}

const char *host_template_fault(const struct host *host, const char *name)
{
    name = name ? name : DEFAULT_TEMPLATE;
    for (char **each = host->traits->template_faults; each && *each; each++)
        if (g_str_has_prefix(*each, name) && (*each)[strlen(name)] == '=')
            return *each + strlen(name) + 1;
    return NULL;
}

/* A requirement that the host does not meet, as two parts of a sentence. */
struct unmet {
    const char *what, *value;
};

static struct unmet unmet_constraint(const struct host *host, const struct demand *demand)
{
    if (demand->region && g_strcmp0(demand->region, host->traits->region) != 0)
        return (struct unmet){ "is not in region ", demand->region };
    for (char **label = demand->labels; label && *label; label++)
        if (!contains(host->traits->labels, *label))
            return (struct unmet){ "lacks the label ", *label };
    if (demand->stream_memory && !host->stream_memory)
        return (struct unmet){ "does not stream memory", "" };
    if (demand->needs_freeze && !host->can_freeze)
        return (struct unmet){ "cannot freeze a sandbox, which on_host_loss=replace needs", "" };
    return (struct unmet){ 0 };
}

static bool lacks_feature(const struct host *host, const struct demand *demand)
{
    for (char **name = demand->features; name && *name; name++)
        if (!host_has_feature(host, *name))
            return true;
    return false;
}

static char *describe_lacking_features(const struct host *host, const struct demand *demand)
{
    g_autoptr(GPtrArray) lacking = g_ptr_array_new();
    for (char **name = demand->features; *name; name++)
        if (!host_has_feature(host, *name) &&
            !g_ptr_array_find_with_equal_func(lacking, *name, g_str_equal, NULL))
            g_ptr_array_add(lacking, *name);
    const char *lead = lacking->len > 1 ? "lacks the features " : "lacks the feature ";
    g_ptr_array_add(lacking, NULL);
    g_autofree char *names = g_strjoinv(", ", (char **)lacking->pdata);
    return g_strconcat(lead, names, NULL);
}

static bool lacks_artifact(const struct host *host, const struct demand *demand)
{
    return demand->template ? !host_has_artifact(host, demand->template)
                            : host_template_fault(host, NULL) != NULL;
}

static bool is_too_close(const struct host *host, const struct demand *demand, bool with_pending)
{
    return demand->spread && !site_is_apart(&host->site, demand, with_pending);
}

static char *describe_spread(const struct host *host, const struct demand *demand)
{
    const char *spread = demand->spread, *place = site_place(&host->site, spread);
    const char *group = strchr(demand->group, '/') + 1;
    bool by_region = g_str_equal(spread, SPREAD_BY_REGION);
    if (!place)
        return g_strconcat("has no ", by_region ? "" : "label ", spread, " to spread by", NULL);
    if (g_str_equal(spread, SPREAD_BY_HOST))
        return g_strconcat("already has a member of the group ", group, NULL);
    return g_strdup_printf("is in %s%s%s, where the group %s already has a member", spread,
                           by_region ? " " : "=", place, group);
}

/* The first thing that the host has too little of; its name is NULL if there is none. */
struct shortage {
    const char *name;
    int64_t free, needed;
    double unit;
};

/* With that much taken out of its total, and two further amounts. */
static struct shortage find_shortage(const struct host *host, const struct amounts *used,
                                     const struct amounts *pending, const struct amounts *kept,
                                     const struct amounts *size)
{
#define FREE(member) (host->total.member - used->member - pending->member - kept->member)
    if (FREE(memory_mb) < size->memory_mb)
        return (struct shortage){ "MB of memory", FREE(memory_mb), size->memory_mb, 1 };
    if (FREE(millicpu) < size->millicpu)
        return (struct shortage){ "CPU", FREE(millicpu), size->millicpu, 1000 };
    if (size->disk_mb && FREE(disk_mb) < size->disk_mb)
        return (struct shortage){ "MB of disk", FREE(disk_mb), size->disk_mb, 1 };
    if (FREE(net_slots) < size->net_slots)
        return (struct shortage){ "network slots", FREE(net_slots), size->net_slots, 1 };
#undef FREE
    for (size_t i = 0; i < size->custom_count; i++) {
        const char *name = size->custom[i].name;
        int64_t free = amounts_custom(&host->total, name) - amounts_custom(used, name) -
                       amounts_custom(pending, name) - amounts_custom(kept, name);
        if (free < size->custom[i].milli)
            return (struct shortage){ name, free, size->custom[i].milli, 1000 };
    }
    return (struct shortage){ 0 };
}

static struct shortage present_shortage(const struct host *host, const struct demand *demand)
{
    return find_shortage(host, &host->used, &nothing, &nothing, &demand->size);
}

static const struct amounts *kept_from(const struct host *host, const struct demand *demand)
{
    return demand->is_move ? &host->kept_for_moves : &host->kept;
}

static bool needs_kept_room(const struct host *host, const struct demand *demand)
{
    return host->kept.net_slots &&
           find_shortage(host, &host->used, &nothing, kept_from(host, demand), &demand->size).name;
}

enum exclusion host_exclusion(const struct host *host, const struct demand *demand, int64_t now_ms)
{
    if (host->draining)
        return EXCLUDED_DRAINING;
    if (host_is_stale(host, now_ms))
        return EXCLUDED_STALE_HEARTBEAT;
    if (host_is_fenced(host, now_ms))
        return EXCLUDED_EXPIRED_LEASE;
    if (host->traits->cannot_start)
        return EXCLUDED_CANNOT_START;
    if (unmet_constraint(host, demand).what)
        return EXCLUDED_CONSTRAINT;
    if (lacks_feature(host, demand))
        return EXCLUDED_MISSING_FEATURE;
    if (lacks_artifact(host, demand))
        return EXCLUDED_MISSING_ARTIFACT;
    if (is_too_close(host, demand, false))
        return EXCLUDED_SPREAD;
    if (present_shortage(host, demand).name)
        return EXCLUDED_INSUFFICIENT_CAPACITY;
    return needs_kept_room(host, demand) ? EXCLUDED_KEPT_ROOM : ELIGIBLE;
}

bool host_could_hold(const struct host *host, const struct demand *demand, int64_t now_ms)
{
    return !find_shortage(host, &host->foreign, &nothing, &nothing, &demand->size).name &&
           host_exclusion(host, demand, now_ms) >= EXCLUDED_INSUFFICIENT_CAPACITY;
}

struct offer host_offer(const struct host *host, int64_t now_ms)
{
    const struct amounts *total = &host->total, *foreign = &host->foreign, *used = &host->used;
    return (struct offer){
        !host->draining && !host_is_stale(host, now_ms) && !host_is_fenced(host, now_ms),
        host->stream_memory,
        host->can_freeze,
        host->traits,
        { total->millicpu - foreign->millicpu, total->memory_mb - foreign->memory_mb,
          total->disk_mb - foreign->disk_mb, total->net_slots },
        { total->millicpu - used->millicpu, total->memory_mb - used->memory_mb,
          total->disk_mb - used->disk_mb, total->net_slots - used->net_slots },
    };
}

bool host_available(const struct host *host, const struct demand *demand, int64_t now_ms)
{
    return !host->doubted && host_exclusion(host, demand, now_ms) == ELIGIBLE &&
           !is_too_close(host, demand, true) &&
           !find_shortage(host, &host->used, &host->pending, kept_from(host, demand), &demand->size)
                .name;
}

double room_score(int64_t millicpu, int64_t memory_mb, bool stream_memory, enum strategy strategy)
{
    static const double streaming_factor = 1.25;

    /* A free CPU counts as much as a free gibibyte. */
    double room = (double)memory_mb / 1024 + (double)millicpu / 1000;
    double factor = stream_memory ? streaming_factor : 1;
    return strategy == STRATEGY_SPREAD ? room * factor : -room / factor;
}

double host_score(const struct host *host, enum strategy strategy, int64_t now_ms)
{
    int64_t memory_mb = host->total.memory_mb - host->used.memory_mb - host->pending.memory_mb;
    int64_t millicpu = host->total.millicpu - host->used.millicpu - host->pending.millicpu;
    double score = room_score(millicpu, memory_mb, host->stream_memory, strategy);
    if (now_ms < host->penalised_until_ms)
        score -= SCORE_PENALTY;
    if (now_ms < host->locked_until_ms)
        score -= 2 * SCORE_PENALTY;
    return score;
}

double shortage_distance(int64_t free, int64_t needed)
{
    return 2 - (double)MAX(free, 0) / (double)needed;
}

double room_distance(double shortage, bool is_too_small)
{
    return shortage + (is_too_small ? 20 : 0);
}

double host_misfit(const struct host *host, const struct demand *demand, int64_t now_ms)
{
    double distance = 0;
    if (host_is_fenced(host, now_ms))
        distance += 3;
    if (host_is_stale(host, now_ms))
        distance += 4;
    if (host->traits->cannot_start)
        distance += 5;
    if (host->draining)
        distance += 8;
    if (lacks_artifact(host, demand))
        distance += host_template_fault(host, demand->template) ? 16 : 40;
    if (is_too_close(host, demand, false))
        distance += site_place(&host->site, demand->spread) ? 12 : 160;
    if (lacks_feature(host, demand))
        distance += 60;
    if (unmet_constraint(host, demand).what)
        distance += 160;
    return distance;
}

double host_distance(const struct host *host, const struct demand *demand, int64_t now_ms)
{
    struct shortage now = present_shortage(host, demand);
    double shortage = now.name                        ? shortage_distance(now.free, now.needed)
                      : needs_kept_room(host, demand) ? 0.5
                                                      : 0;
    bool is_too_small = find_shortage(host, &nothing, &nothing, &nothing, &demand->size).name;
    return host_misfit(host, demand, now_ms) + room_distance(shortage, is_too_small);
}

/* What it would lack even when empty comes first, since waiting does not mend that. */
static char *describe_shortage(const struct host *host, const struct demand *demand)
{
    struct shortage lasting = find_shortage(host, &nothing, &nothing, &nothing, &demand->size);
    struct shortage shortage = lasting.name ? lasting : present_shortage(host, demand);
    return g_strdup_printf(
        "has %.15g %s %s, of %.15g needed", (double)MAX(shortage.free, 0) / shortage.unit,
        shortage.name, lasting.name ? "in all" : "free", (double)shortage.needed / shortage.unit);
}

char *host_describe(const struct host *host, const struct demand *demand, int64_t now_ms)
{
    struct unmet unmet = unmet_constraint(host, demand);

    switch (host_exclusion(host, demand, now_ms)) {
    case EXCLUDED_DRAINING:
        return g_strdup("is draining");
    case EXCLUDED_STALE_HEARTBEAT:
        if (!host->heartbeat_at_ms)
            return g_strdup("is stale: its holder has sent no heartbeat");
        return g_strdup_printf("is stale: its last heartbeat was %.1f s ago",
                               (double)(now_ms - host->heartbeat_at_ms) / 1000);
    case EXCLUDED_EXPIRED_LEASE:
        if (host->confirmed_dead)
            return g_strdup("is confirmed dead");
        if (host->barred)
            return g_strdup("is fenced, and gets no lease until `tenure unfence`");
        if (!host->expires_at_ms)
            return g_strdup("is alive but has never taken its lease");
        return g_strdup_printf("is alive but fenced: its lease ended %.1f s ago",
                               (double)MAX(now_ms - host->expires_at_ms, 0) / 1000);
    case EXCLUDED_CANNOT_START:
        return g_strconcat("cannot start sandboxes: ", host->traits->cannot_start, NULL);
    case EXCLUDED_CONSTRAINT:
        return g_strconcat(unmet.what, unmet.value, NULL);
    case EXCLUDED_MISSING_FEATURE:
        return describe_lacking_features(host, demand);
    case EXCLUDED_MISSING_ARTIFACT:
        if (host_template_fault(host, demand->template))
            return g_strconcat("withholds the template ",
                               demand->template ? demand->template : DEFAULT_TEMPLATE, ": ",
                               host_template_fault(host, demand->template), NULL);
        return g_strconcat("lacks the template ", demand->template, NULL);
    case EXCLUDED_SPREAD:
        return describe_spread(host, demand);
    case EXCLUDED_INSUFFICIENT_CAPACITY:
        return describe_shortage(host, demand);
    case EXCLUDED_KEPT_ROOM:
        return g_strdup("has room, but it is kept for a sandbox that is waiting");
    default:
        return g_strdup(now_ms < host->penalised_until_ms
                            ? "can take it, but is scored last for failing or ignoring starts"
                            : "can take it");
    }
}

bool host_needs_review(const struct host *host, const struct timing *timing, int64_t now_ms)
{
    if (host->term_open && now_ms >= host->expires_at_ms)
        return true;
    if (!host->stale_noted && host_is_stale(host, now_ms))
        return true;

    /* A row may be a little newer than the read that brought it. */
    int64_t future_ms = now_ms + timing->tick_ms;
    int64_t ttl_ms = MAX(host->ttl_ms, timing->lease_ttl_ms);
    return host->heartbeat_at_ms > future_ms || host->renewed_at_ms > future_ms ||
           host->expires_at_ms > future_ms + (host->term_open ? ttl_ms : 0);
}

bool host_is_in_trouble(const struct host *host, int64_t now_ms)
{
    return host->sandboxes && (host_is_stale(host, now_ms) || host_is_fenced(host, now_ms));
}
