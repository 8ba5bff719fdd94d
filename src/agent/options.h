/* tenure-agent's settings. They are rows of one table in options.c, from which base/settings.h
 * derives the flags, variables, file keys and help. Those that describe the host are also put
 * together here as its offer: the capacity and labels that every heartbeat carries. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum driver_kind { DRIVER_BUBBLEWRAP, DRIVER_PROCESS };

struct agent_options {
    char *controller;
    char *id; /* NULL unless given: the state directory has the last word */
    char *state_dir;
    char *region;
    double cpu;
    int64_t memory_mb;
    int64_t disk_mb; /* -1 unless given */
    char *disk_socket;
    int64_t net_slots;
    char **network_allow;
    char *allowed_ranges;    /* those, checked and joined by commas; or NULL */
    char *advertise_address; /* a numeric address; NULL to publish no ports */
    char *port_range;
    int first_port, last_port; /* of that */
    int64_t port_rest_ms, unlist_delay_ms;
    int64_t shutdown_grace_ms;
    int driver;
    char *templates;
    char *cgroup;
    char **labels;
    char **resources;
    bool stream_memory;
    char *token_file;
    char *ca_file;
    bool leave;
    int64_t leave_timeout_ms;
    int64_t leave_deadline_ms; /* -1 unless given */
    int log_level;
    json_t *offer; /* the fields of a heartbeat that these settings fix */
};

/* Fills in the machine's own size where none is given. Exits on a bad setting. */
void agent_options_load(struct agent_options *options, int argc, char **argv);
void agent_options_free(struct agent_options *options);
