/* A private network: a namespace whose one way out is pasta, which turns its packets into ordinary
 * sockets of the host. That takes no privilege, and nothing on the host to set up or clear away.
 * Every sandbox has the same address, and no port of its is forwarded, so none can name another.
 *
 * A small process, tenure-network, makes the namespace and stays to keep pasta running and the
 * firewall true. The namespace belongs to that process's own user namespace, where a workload has
 * no rights, so it cannot change the rules. */
#pragma once

/* Moves the caller into a new private network, or exits. The network is still being set up then,
 * and nothing untrusted may run until a byte has come through `ready`, which this closes. It lasts
 * until the caller's descendants are killed. */
void network_enter(int ready);
