#include "core/choice.h"

struct choice choose_host(struct fleet *fleet, struct demand *demand, struct origin origin,
                          int64_t now_ms)
{
    const struct host *avoid = origin.may_stay ? NULL : origin.host;
    struct host *host = fleet_pick(fleet, demand, avoid, now_ms);
    if (host)
        return (struct choice){ CHOICE_HOST, host };
    if (origin.host && origin.may_stay &&
        host_exclusion(origin.host, demand, now_ms) >= EXCLUDED_INSUFFICIENT_CAPACITY &&
        host_exclusion(origin.host, demand, now_ms) != ELIGIBLE)
        return (struct choice){ CHOICE_SAME_ROOM, origin.host };

    /* The host that it is leaving may be eligible, and is no reason to wait. */
    bool has_room_elsewhere = host_index_has_eligible(fleet->index, demand, avoid);
    return (struct choice){ has_room_elsewhere ? CHOICE_WAIT : CHOICE_NO_HOST };
}
