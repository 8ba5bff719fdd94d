/* Counts over the snapshot, as the parts of replies that several routes share. */
#pragma once

#include <jansson.h>

#include "core/brake.h"

/* An object with a count for each reason. */
json_t *excluded_document(const size_t counts[EXCLUSION_COUNT]);

/* Adds how many hosts the brake counts, and how many of those are silent. */
void add_brake_count(json_t *brake, const struct fleet *fleet, const struct timing *timing);
