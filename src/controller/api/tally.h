/* Counts the requests of one kind that are held open, so that no project can take every place. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Zeroed is empty. */
struct tally {
    GHashTable *by_project; /* only those that have any */
    unsigned of_projects, of_others;
};

struct tally_limits {
    unsigned each_project, all_projects;
    unsigned others; /* for callers that belong to no project */
};

/* In all of these the project may be NULL. */
unsigned tally_of(const struct tally *tally, const char *project);
void tally_add(struct tally *tally, const char *project);

/* Adds one, or gives false if the project has no place left. */
bool tally_take(struct tally *tally, const char *project, struct tally_limits limits);
void tally_give_back(struct tally *tally, const char *project);

void tally_clear(struct tally *tally);
