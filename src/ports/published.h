/* A copy's published ports. Each is probed, and listens on the host only while the probe gets
 * through. So a client is refused outright by a copy that cannot answer, and a balancer knows that
 * it may send the request elsewhere. Past the bound on connections, clients wait in the backlog. */
#pragma once

#include "ports/line.h"

#include <glib.h>

struct published {
    struct line_source source;
    void (*changed)(void); /* the verdict, or the number of connections, may have */

    GPtrArray *ports;
    int connections, openings; /* the second counts those of the first that have no line yet */
    bool is_down;
};

/* Takes "PORT HOST:PORT". False if that is not what it is. */
bool published_add(struct published *published, const char *endpoint);

/* Says whether the shim reports that no server can be running. Ports that are not down are probed
 * at once. */
void published_set_down(struct published *published, bool is_down);

enum ports_verdict { VERDICT_NONE_YET, VERDICT_NOT_ACCEPTING, VERDICT_ACCEPTING };

/* A freeze leaves the verdict as it was: it may be the control plane's fault, whose return must not
 * find every service unlisted. */
enum ports_verdict published_verdict(const struct published *published);
