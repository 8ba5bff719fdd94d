/* What a private network may reach, as nftables rules in the sandbox's own network namespace. pasta
 * filters nothing: it makes each connection again from the host, so the host's own firewall would
 * take it for a local one. Routes would not do either, since a socket that is bound to a device
 * goes round them.
 *
 * The host's addresses are always refused, whatever the spec allows. They can change while a
 * sandbox runs, so they are followed. Each function exits if it fails. */
#pragma once

/* Gives a descriptor that is readable when there is news for firewall_update. */
int firewall_watch_host(void);

/* The first call sets the rules in that network namespace, and later ones keep them true. */
void firewall_update(int namespace);
