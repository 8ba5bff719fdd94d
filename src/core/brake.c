#include "core/brake.h"

enum { BRAKE_MIN_SILENT = 3 };

struct brake_count brake_count(const struct fleet *fleet, const struct timing *timing)
{
    struct brake_count count = { 0 };
    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];

        /* Each is judged by the TTL that it was given. After a change, a shorter one would count
         * healthy hosts, and a longer one would lift the brake from those that are cut off. */
        int64_t ttl_ms = host->ttl_ms ? host->ttl_ms : timing->lease_ttl_ms;
        bool silent = fleet->read_at_ms - host->renewed_at_ms > ttl_ms / 2;
        count.some_renew |= !silent;
        if (host->sandboxes && host->should_renew && !host->draining) {
            count.counted++;
            count.silent += silent;
        }
    }
    count.tripped = count.silent >= BRAKE_MIN_SILENT && 2 * count.silent > count.counted;
    return count;
}
