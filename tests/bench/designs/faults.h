/* A seeded schedule of what befalls one host, or the database. Every design meets the same one. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum fault { FAULT_NONE, FAULT_CUT_OFF, FAULT_STALLED, FAULT_DEAD, FAULT_OUTAGE };

struct schedule {
    GRand *random;
    enum fault first, last; /* the kinds that it draws from */
    enum fault fault;
    int64_t from_ms, until_ms;
};

struct schedule schedule_for_host(guint32 seed, guint32 host);
struct schedule schedule_for_database(guint32 seed);

/* Time only goes forward. */
enum fault schedule_at(struct schedule *schedule, int64_t now_ms);
