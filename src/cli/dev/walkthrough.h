/* The tour that `tenure dev` prints for a new user: run a sandbox, play two hosts with curl, and
 * see a refusal. It is one script with this fleet's URL and paths filled in. */
#pragma once

#include <stdint.h>

/* Shell lines and comments that can be pasted, whole or one by one, any number of times. The caller
 * frees them. */
char *walkthrough(const char *url, const char *conninfo, int64_t stale_after_ms);
