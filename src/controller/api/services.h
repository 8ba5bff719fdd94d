/* What a handler may call on. Each of these parts is made with only the others that it needs, and
 * none of them knows of requests; this list is for the handlers alone, which reach it through their
 * request. */
#pragma once

#include "controller/api/tally.h"
#include "controller/config.h"
#include "controller/status/counters.h"
#include "core/departure.h"
#include "core/queue.h"
#include "store/store.h"

struct services {
    const struct config *config;
    struct store *store;
    struct auth *auth;
    struct refused_hosts *refused_hosts;
    struct turnstile *turnstile;
    struct placer *placer;
    struct fleet *fleet; /* the snapshot, which only fleet_reader brings up to date */
    struct queue *queue;
    struct fleet_reader *fleet_reader;
    struct fleet_scanner *fleet_scanner;
    struct fleet_scanner *summary_scanner; /* so that metrics never wait behind rankings */
    struct changes *changes;
    struct housekeeping *housekeeping;
    const struct fleet_clock *fleet_clock;
    struct fleet_timers *fleet_timers;
    struct http_server *http;
    struct stream_census *streams;
    struct counters *counters;

    /* What the requests that are under way have in common. */
    GHashTable *idle_polls; /* see handlers/work.c */
    size_t client_requests;
    struct tally event_streams, waits, endpoint_waits, reports;
    size_t command_bytes; /* of output, gathered for replies */
    struct departure departure;
    bool stopping; /* the departure is over, and the parts are being stopped */
};
