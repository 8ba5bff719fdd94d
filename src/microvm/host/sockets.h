/* The two sockets in a sandbox's directory, through which the template's commands find its guest.
 * Their names are relative, as a socket's whole path may not pass 107 bytes. Failures exit. */
#pragma once

#include <stdbool.h>

/* The exit code of a failure of ours, as opposed to one of the guest's command. */
enum { EXIT_RUNTIME = 125 };

enum endpoint { ENDPOINT_MONITOR, ENDPOINT_CHANNELS };

int endpoint_listen(enum endpoint endpoint);
int endpoint_connect(enum endpoint endpoint);
bool endpoint_is_open(enum endpoint endpoint);
