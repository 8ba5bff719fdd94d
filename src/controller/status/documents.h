/* The part of a reply that /v1/brake and /v1/fleet share. */
#pragma once

#include <jansson.h>

#include "core/brake.h"

/* Adds how many hosts the brake counts, and how many of those are silent. */
void add_brake_count(json_t *brake, const struct fleet *fleet, const struct timing *timing);
