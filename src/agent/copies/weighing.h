/* Finds how much disk a directory takes. A tree may have millions of files, so that is done off the
 * event loop, one directory at a time. */
#pragma once

#include <stdint.h>

struct weighing;

struct weighing *weighing_start(const char *directory);

/* Rounded up; 0 until it is known, and for NULL. */
int64_t weighing_mb(const struct weighing *weighing);

/* Does not wait for it. */
void weighing_free(struct weighing *weighing);
