/* The streams that are open on this controller: by id, and how many each project has. */
#pragma once

#include <event2/event.h>
#include <glib.h>

struct stream_census {
    struct event_base *base;
    GHashTable *by_id;
    GHashTable *by_project;
};

struct stream_census *census_new(struct event_base *base);
void census_free(struct stream_census *census);

/* Gives a copy of the project's name that lasts until the stream is removed. The id must too. */
const char *census_add(struct stream_census *census, const char *id, const char *project,
                       void *stream);
void census_remove(struct stream_census *census, const char *id, const char *project);

unsigned census_count(const struct stream_census *census);
unsigned census_count_of(const struct stream_census *census, const char *project);
