/* libevent's timers, in milliseconds. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

/* Adds the event with this timeout, in place of any that it had. One with EV_PERSIST repeats. A
 * negative delay is none. */
void timer_start(struct event *timer, int64_t delay_ms);
