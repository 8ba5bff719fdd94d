/* The two sockets in a sandbox's directory, through which the template's hooks find its guest.
 * Their names are relative, as a socket's whole path may not pass 107 bytes. Failures exit. */
#pragma once

#include <stdbool.h>

/* The exit code of a failure of ours, as opposed to one of what the guest runs. */
enum { EXIT_RUNTIME = 125 };

enum guest_socket { SOCKET_MONITOR, SOCKET_CHANNELS };

int guest_socket_listen(enum guest_socket which);
int guest_socket_connect(enum guest_socket which);
bool guest_socket_is_open(enum guest_socket which);
