/* Times a server's reply, and keeps the controller's own delays from being blamed on the server.
 * A controller that is short of CPU wakes to find its timers expired. If it hung up for that, it
 * would have a dial and a cold backend to pay for as well, and be later still. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

struct reply_timer {
    struct event *event; /* made and freed by the owner */
    int64_t due_ms, grace_ms;
};

/* Counts from this instant, and withdraws an expiry that the loop has yet to deliver. */
void reply_timer_start(struct reply_timer *timer, int64_t allowed_ms);

/* For the timer's callback. True if the delay may be ours, and the timer has then been set again:
 * for the loop's next turn if it is `our_move`, and otherwise, once, for as long as it was late, up
 * to half of the time allowed. */
bool reply_timer_put_off(struct reply_timer *timer, bool our_move, int64_t now_ms);

/* True if the event awaits a socket that is ready, whether or not the loop has noticed. It may be
 * NULL. */
bool socket_is_ready(const struct event *event);
