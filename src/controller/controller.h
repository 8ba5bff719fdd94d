/* What the controller's parts share. main.c makes it and takes it apart. */
#pragma once

#include "controller/config.h"
#include "controller/counters.h"
#include "core/fleet.h"
#include "store/store.h"

struct controller {
    struct config config;
    struct event_base *base;
    struct http_server *http;
    struct store *store;
    struct fleet *fleet;
    struct auth *auth;
    struct survey *survey;
    struct changes *changes;
    struct housekeeping *housekeeping;

    GHashTable *idle_polls; /* see work.c */

    struct counters counters;
    size_t client_requests; /* under way */
    size_t event_streams;
    size_t command_bytes; /* of output, gathered for replies */
    bool stopping;
};
