/* One host as last read from the database, and the judgement of it against a demand. The
 * database checks each placement again by the same rule (sql/logic/31_eligibility.sql), and a test
 * holds the two together. Times are milliseconds on the database's clock. */
#pragma once

#include "core/demand.h"
#include "core/groups.h"
#include "core/timing.h"
#include "core/traits.h"

#define DEFAULT_TEMPLATE "base"

/* For this long after an agent has released its lease, it may only be restarting. */
enum { AGENT_RESTART_MS = 10000 };

/* In the order in which they are tried. */
enum exclusion {
    EXCLUDED_DRAINING,
    EXCLUDED_STALE_HEARTBEAT,
    EXCLUDED_EXPIRED_LEASE,
    EXCLUDED_CANNOT_START,
    EXCLUDED_CONSTRAINT,
    EXCLUDED_MISSING_FEATURE,
    EXCLUDED_MISSING_ARTIFACT,
    EXCLUDED_SPREAD,
    EXCLUDED_INSUFFICIENT_CAPACITY,
    EXCLUDED_KEPT_ROOM, /* the one reason that the database does not check again */
    EXCLUSION_COUNT,
    ELIGIBLE = EXCLUSION_COUNT,
};

/* Indexed by enum exclusion, ELIGIBLE included, and ending with NULL. */
extern const char *const exclusion_names[];

enum strategy { STRATEGY_SPREAD, STRATEGY_PACK };

/* What a host had to give at the last read, for telling whether it has gained anything. */
struct offer {
    bool in_service, stream_memory, can_freeze;
    const struct traits *traits; /* only compared */
    int64_t most[4], free[4];    /* of CPU, memory, disk and slots */
};

struct host {
    bool draining, stream_memory, can_freeze;
    bool term_open;              /* its term has not been recorded as over */
    bool stale_noted;            /* its staleness has been recorded */
    bool should_renew;           /* it is not released, fenced by an operator, or reclaimed */
    bool released;               /* its agent gave the lease up, at expires_at_ms */
    bool barred, confirmed_dead; /* only for host_describe */
    bool doubted;                /* a recheck has contradicted this copy of the row */
    bool seen;                   /* by the read that is under way */
    int64_t fresh_until_ms, leased_until_ms;
    int64_t penalised_until_ms; /* for failing or ignoring its starts */
    int64_t locked_until_ms;    /* its row was found locked: try others first */
    struct amounts total, used;
    struct amounts pending;        /* taken by placements that `used` may not show yet */
    struct amounts kept;           /* for sandboxes that are waiting */
    struct amounts kept_for_moves; /* the part of that which is for replacements */
    struct amounts foreign;        /* the part of `used` that is not Tenure's */

    int64_t heartbeat_at_ms; /* 0 if it never has */
    int64_t renewed_at_ms, expires_at_ms;
    int64_t ttl_ms; /* of its last renewal; 0 if that is not known */
    int64_t sandboxes;
    char *id;
    struct traits *traits; /* their source also holds the custom amounts */
    struct site site;

    unsigned position; /* in its fleet; of two hosts that are equally good, the earlier is taken */
    struct index_entry *indexed;
    struct amounts counted; /* its part of the fleet's total */
    struct offer offer;
    uint64_t gained_at; /* see struct fleet */
    GList in_gainers;
};

struct host *host_new(const char *id);
struct host *host_ref(struct host *host);
void host_unref(void *host);

static inline bool host_is_stale(const struct host *host, int64_t now_ms)
{
    return now_ms >= host->fresh_until_ms;
}

static inline bool host_is_fenced(const struct host *host, int64_t now_ms)
{
    return now_ms >= host->leased_until_ms;
}

/* The first reason that holds against the host, by what the database said of it. */
enum exclusion host_exclusion(const struct host *host, const struct demand *demand, int64_t now_ms);

/* Whether it would take the demand once enough of its sandboxes had ended. */
bool host_could_hold(const struct host *host, const struct demand *demand, int64_t now_ms);

struct offer host_offer(const struct host *host, int64_t now_ms);

bool host_has_artifact(const struct host *host, const char *name);
bool host_has_feature(const struct host *host, const char *name);

/* Why it withholds this template, or with NULL the default one. NULL if it does not. */
const char *host_template_fault(const struct host *host, const char *name);

/* Whether it is eligible even after the placements that are pending on it, and no recheck has
 * contradicted the snapshot since the last read. */
bool host_available(const struct host *host, const struct demand *demand, int64_t now_ms);

/* Higher is better. A host that is penalised or locked comes after all others. */
double host_score(const struct host *host, enum strategy strategy, int64_t now_ms);

/* The parts of a score: what that much free room is worth, and what a penalty takes away. */
double room_score(int64_t millicpu, int64_t memory_mb, bool stream_memory, enum strategy strategy);
#define SCORE_PENALTY 1e7

/* How far the host is from taking the demand: 0 if it can. What may pass by itself counts for less
 * than what will not. */
double host_distance(const struct host *host, const struct demand *demand, int64_t now_ms);

/* The parts of a distance. It is the sum of the misfit, which is all that is not about room, and
 * of room_distance. That takes the first shortage, and whether even the empty host has one. */
double host_misfit(const struct host *host, const struct demand *demand, int64_t now_ms);
double room_distance(double shortage, bool is_too_small);
double shortage_distance(int64_t free, int64_t needed);

/* Its exclusion in words, to follow its id. The caller frees it with g_free. */
char *host_describe(const struct host *host, const struct demand *demand, int64_t now_ms);

/* Whether the database must record that the host has gone silent, or bring its times back from
 * the future. */
bool host_needs_review(const struct host *host, const struct timing *timing, int64_t now_ms);

/* Whether it owns sandboxes while stale or fenced, so that some may have to move. */
bool host_is_in_trouble(const struct host *host, int64_t now_ms);
