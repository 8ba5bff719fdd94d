#include "core/choice.h"

struct choice choose_host(struct fleet *fleet, struct demand *demand, struct origin origin,
                          int64_t now_ms)
{
    struct host *host = fleet_pick(fleet, demand, origin.may_stay ? NULL : origin.host, now_ms);
    if (host)
        return (struct choice){ CHOICE_HOST, host };
    if (origin.host && origin.may_stay &&
        host_exclusion(origin.host, demand, now_ms) >= EXCLUDED_INSUFFICIENT_CAPACITY &&
        host_exclusion(origin.host, demand, now_ms) != ELIGIBLE)
        return (struct choice){ CHOICE_SAME_ROOM, origin.host };

    /* The host that it is leaving may be eligible, and is no reason to wait. */
    size_t elsewhere = fleet_judge(fleet, demand)->counts[ELIGIBLE];
    if (origin.host && !origin.may_stay)
        elsewhere -= host_exclusion(origin.host, demand, fleet->read_at_ms) == ELIGIBLE;
    return (struct choice){ elsewhere ? CHOICE_WAIT : CHOICE_NO_HOST };
}
