/* tenured's settings. */
#pragma once

#include <stdbool.h>

#include "core/timing.h"

struct config {
    char *listen, *advertise_url;
    char **allowed_origins;
    int64_t max_streams, max_project_streams;
    char *database, *data_dir;
    char *tls_cert, *tls_key;
    bool tls_proxy, check;
    bool loopback;        /* only this machine can reach `listen` */
    struct timing timing; /* the flags at first; then fleet_timers keeps it at the fleet's */
    int64_t create_timeout_ms, shutdown_grace_ms;
    int64_t retention_ms;
    double reclaim_rate;
    char *fence_command, *fence_options_path;
    struct fence_options *fence_options; /* NULL without a fence_command */
    int64_t fence_timeout_ms;
    int placement; /* enum strategy */
    int log_level; /* enum log_level */
};

/* Exits with EXIT_MISUSE if a setting is bad, or if they cannot work together. */
void config_load(struct config *config, int argc, char **argv);
void config_free(struct config *config);
