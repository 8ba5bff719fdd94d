#include "base/timer.h"

#include "base/clock.h"

void timer_start(struct event *timer, int64_t delay_ms)
{
    struct timeval delay = timeval_from_ms(delay_ms);
    evtimer_add(timer, &delay);
}
