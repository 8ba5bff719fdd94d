/* tenure-agent's settings. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum driver_kind { DRIVER_BUBBLEWRAP, DRIVER_PROCESS };

struct agent_options {
    char *controller;
    char *id;
    char *state_dir;
    char *region;
    double cpu;
    int64_t memory_mb;
    int64_t net_slots;
    int driver;
    char *templates;
    char *cgroup;
    char **labels;
    char **resources;
    bool stream_memory;
    char *token_file;
    char *ca_file;
    int log_level;
    json_t *offer; /* the fields of a heartbeat that these settings fix */
};

/* Fills in the machine's own name and size where none is given. Exits on a bad setting. */
void agent_options_load(struct agent_options *options, int argc, char **argv);
void agent_options_free(struct agent_options *options);
