/* The clocks that decisions may use. Neither follows the wall clock. */
#pragma once

#include <stdint.h>
#include <sys/time.h>

/* Stands still during a suspend, so it never outruns real time. */
int64_t monotonic_ms(void);

/* Counts a suspend too, so a deadline on it is never late. */
int64_t boottime_ms(void);

/* A delay for libevent; a negative one becomes zero. */
struct timeval timeval_from_ms(int64_t ms);
