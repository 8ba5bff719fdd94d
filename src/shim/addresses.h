/* The addresses of a private network, which are the same in every sandbox. They are link-local, so
 * they hide nothing that a sandbox could otherwise reach. */
#pragma once

#define NETWORK_RANGE "169.254.77.0/24"
#define NETWORK_GATEWAY "169.254.77.1"
#define NETWORK_ADDRESS "169.254.77.2"
#define NETWORK_RESOLVER "169.254.77.53" /* pasta passes its queries to the host's resolver */
