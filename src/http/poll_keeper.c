#include "http/poll_keeper.h"

#include <glib.h>

/* The keeper fires once when a request arrives, and evhttp then reads that input. If it fires
 * again, the input may be some that evhttp is leaving unread, such as a pipelined request. That
 * would wake us at every turn of the loop, so the keeper steps aside until the next reply has gone.
 */
static void on_readable(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct poll_keeper *keeper = argument;

    if (++keeper->wakes > 1)
        event_del(keeper->event);
}

void poll_keeper_arm(struct poll_keeper *keeper, struct event_base *base, evutil_socket_t socket)
{
    if (!keeper->event)
        keeper->event = event_new(base, socket, EV_READ | EV_PERSIST, on_readable, keeper);
    keeper->wakes = 0;
    event_add(keeper->event, NULL);
}

void poll_keeper_clear(struct poll_keeper *keeper)
{
    g_clear_pointer(&keeper->event, event_free);
}
