/* Keeps the snapshot of the fleet up to date. Everyone who is waiting shares one read. */
#pragma once

#include "controller/controller.h"

struct survey;

struct survey *survey_new(struct controller *controller);
void survey_free(struct survey *survey);

/* `refusal` is NULL if the snapshot has been read, and otherwise the store's word. */
typedef void surveyed_fn(void *caller, const char *refusal);

/* Calls back from the loop, after a read that began after this call. */
void survey_after_read(struct survey *survey, surveyed_fn *done, void *caller);

/* This controller has written something that the snapshot does not show. */
void survey_note_write(struct survey *survey);

/* Whether to read before using the snapshot. A small fleet is cheap enough to read after every
 * write, so that whoever tries Tenure by hand never meets the cache; a large one is read each tick.
 */
bool survey_is_behind(const struct survey *survey);

/* The database's clock, estimated from the last read. */
int64_t survey_now_ms(const struct survey *survey);

/* Ends an earmark by what became of its placement. One that may have landed stays until a read has
 * had the chance to show it; a host that refused or was locked is avoided for a while. */
void survey_end_earmark(struct survey *survey, struct earmark *earmark,
                        const struct answer *answer);
