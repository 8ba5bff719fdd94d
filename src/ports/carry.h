/* Carries bytes both ways between a client and a line. Each direction has one small buffer, and is
 * not read while that waits to be written. Either side may end its half and go on reading. A
 * failure resets both, so that bytes which were cut short do not pass for whole. A server that
 * has closed looks like one that has ended its half, so after either a client may be silent for
 * only a few seconds: otherwise it could keep its slot for good. */
#pragma once

#include "ports/line.h"

/* Takes the client's socket and the line. Calls `over` from the loop once it has closed them. */
void carry(struct event_base *base, int client, struct port_line line, void (*over)(void *caller),
           void *caller);

void reset_connection(int *fd);
