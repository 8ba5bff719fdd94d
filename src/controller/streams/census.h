/* The streams that are open on this controller: by id, and how many each project has. */
#pragma once

#include <event2/event.h>

#include "controller/api/tally.h"

struct stream_census {
    struct event_base *base;
    GHashTable *by_id;
    struct tally tally;
};

struct stream_census *census_new(struct event_base *base);
void census_free(struct stream_census *census);

/* The id must last until the stream is removed. The project may be NULL. */
void census_add(struct stream_census *census, const char *id, const char *project, void *stream);
void census_remove(struct stream_census *census, const char *id, const char *project);

unsigned census_count(const struct stream_census *census);
