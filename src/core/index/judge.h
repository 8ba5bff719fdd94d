/* Why no host takes a demand, found with the index (host_index.h). */
#pragma once

#include "core/judgement.h"

struct host_index;

/* Adds every host to a judgement that is all zero. */
void host_index_judge(struct host_index *index, const struct demand *demand,
                      struct judgement *judgement);
