/* Lets requests with large JSON bodies through one at a time, with a rest after each. Parsing a
 * megabyte and writing it out again keeps the loop for tens of milliseconds, and twenty in a row
 * would make renewals late. So it is whoever sends many that waits. */
#pragma once

#include <event2/event.h>

#include "controller/api/request.h"

struct turnstile *turnstile_new(struct event_base *base, void (*pass)(struct request *request));

/* A small request passes before this returns. One that finds too many waiting is refused. */
void turnstile_enter(struct turnstile *turnstile, struct request *request);

/* Refuses those that wait. */
void turnstile_stop(struct turnstile *turnstile);
void turnstile_free(struct turnstile *turnstile);
