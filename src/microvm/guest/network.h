/* The guest's side of a private network. Every snapshot has a network card, which stays down and
 * leads nowhere unless the template asks for that network. init.sh has given it its address. */
#pragma once

#include <netinet/in.h>

/* Brings the card up, with a route through qemu and that resolver, or exits. Only the first call
 * does anything, so a thaw leaves the workload's own changes alone. */
void network_start(struct in_addr resolver);
