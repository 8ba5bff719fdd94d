/* Where one sandbox should go, decided on the snapshot alone. New sandboxes, moves and replacements
 * are all chosen for here. */
#pragma once

#include "core/fleet.h"

/* Where a sandbox that is being placed again is now. All zero for a new one. */
struct origin {
    struct host *host;
    bool may_stay; /* the host has a new holder, so the old copy is gone and it may start another */
};

enum choice_kind {
    CHOICE_HOST,      /* one that has room */
    CHOICE_SAME_ROOM, /* the origin, in the room that the sandbox has reserved there already */
    CHOICE_WAIT,      /* the only room is taken by pending placements, which may yet fail */
    CHOICE_NO_HOST,
};

struct choice {
    enum choice_kind kind;
    struct host *host; /* for the first two */
};

struct choice choose_host(struct fleet *fleet, struct demand *demand, struct origin origin,
                          int64_t now_ms);
