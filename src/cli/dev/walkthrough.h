/* The tour that `tenure dev` prints. */
#pragma once

#include <stdint.h>

/* Shell lines and comments that can be pasted, whole or one by one, any number of times. The caller
 * frees them. */
char *walkthrough(const char *url, const char *conninfo, int64_t stale_after_ms);
