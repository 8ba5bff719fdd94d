/* What an agent and tenure-ports share. The agent starts it as it does a shim, in a directory below
 * the copy's, with a listening socket and a spec (shim/spec.h) that has these keys:
 *
 *     shim_cgroup   where it is to run, if anywhere
 *     helper        the path of tenure-helper
 *     framed        present if the helper runs under a template's hooks, as in a guest
 *     endpoint...   "PORT HOST:PORT": a port inside, and where to publish it
 *
 * It sends its latest caller a ports_report once it has a verdict, and again at each change. It
 * outlives upgrades, so add fields only at the end. */
#pragma once

#include <stdint.h>

#define PORTS_DIRECTORY "ports"

struct ports_report {
    int32_t accepting; /* on every port */
};
