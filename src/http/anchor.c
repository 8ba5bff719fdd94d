#include "http/anchor.h"

#include <glib.h>

/* The first wake is the request. Another may be input that nobody is reading, and would recur. */
static void on_readable(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct anchor *anchor = argument;

    if (++anchor->wakes > 1)
        event_del(anchor->event);
}

void anchor_set(struct anchor *anchor, struct event_base *base, evutil_socket_t socket)
{
    if (!anchor->event)
        anchor->event = event_new(base, socket, EV_READ | EV_PERSIST, on_readable, anchor);
    anchor->wakes = 0;
    event_add(anchor->event, NULL);
}

void anchor_clear(struct anchor *anchor)
{
    g_clear_pointer(&anchor->event, event_free);
}
