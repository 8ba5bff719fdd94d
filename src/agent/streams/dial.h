/* Finds the controller that holds a stream's client. That is the one that the order names, if the
 * address is safe to send the ticket to. Otherwise it is one of the agent's own controllers, and
 * since each of those may be a balancer, each is tried several times. The host's token is never
 * sent. */
#pragma once

#include "agent/streams/record.h"
#include "stream/tunnel.h"

/* Gives NULL with the tunnel open, or else why not, for the caller to g_free. */
char *dial_controller(const struct host_stream *stream, struct tunnel *tunnel);
