/* When a controller that has been told to stop may go.
 *
 * A balancer learns of the stop only from /readyz, a few checks later, and sends calls until then.
 * So the controller serves on until every balancer has had time to notice, calls have stopped
 * coming, and none is under way. Nobody tells it about its balancers: whoever has been asking
 * /readyz at intervals is one. If it is still there when half of the grace has gone, it refuses new
 * calls, so that the last that it took have the other half. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DEPARTURE_PROBERS = 16,
    DEPARTURE_GAPS = 4,
    DEPARTURE_CHECKS = 4,      /* balancers commonly want three failures; one is spare */
    DEPARTURE_QUIET_MS = 1000, /* with no call for this long, calls have stopped coming */
    DEPARTURE_IDLE_MS = 60000, /* with none for this long, no balancer is waited for */
};

enum departure_stage { DEPARTURE_NOT_BEGUN, DEPARTURE_SERVING, DEPARTURE_REFUSING, DEPARTURE_OVER };

struct prober {
    uint32_t address;
    int64_t asked_at_ms; /* 0 for a free place */
    int64_t gaps_ms[DEPARTURE_GAPS];
};

/* Starts as zero. Its owner keeps the first two fields. */
struct departure {
    size_t calls;         /* of clients, under way; not those that only wait for news */
    int64_t called_at_ms; /* when the last one came */

    struct prober probers[DEPARTURE_PROBERS];
    enum departure_stage stage;
    int64_t noticed_at_ms, refuse_at_ms, end_at_ms;
};

/* /readyz has said yes to someone. `address` tells one machine from another. */
void departure_note_probe(struct departure *departure, uint32_t address, int64_t now_ms);

void departure_begin(struct departure *departure, int64_t grace_ms, int64_t now_ms);

/* Brings `stage` up to date. `is_sending` says that a request or a reply is still on the wire. */
void departure_step(struct departure *departure, bool is_sending, int64_t now_ms);
