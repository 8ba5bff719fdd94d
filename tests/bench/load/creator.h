/* A client that creates sandboxes on the polling hosts at a steady rate, whether or not the earlier
 * ones have been answered. It repeats a failed create with the same id. */
#pragma once

#include "host.h"

enum { CREATOR_CONNECTIONS = 256 };

struct creator;

struct creator *creator_new(struct fleet *fleet, int per_second);

/* Until this, or at a rate of 0, it makes no call. */
void creator_start(struct creator *creator);

/* How many creates that fell due before that time have yet to succeed. */
int creator_unanswered(const struct creator *creator, int64_t before_us);

void creator_free(struct creator *creator);
