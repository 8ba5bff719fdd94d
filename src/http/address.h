/* HOST:PORT, as --listen and the Host header write it. No name is ever looked up here. */
#pragma once

#include <stdbool.h>

enum { ADDRESS_HOST_SIZE = 256, ADDRESS_NO_PORT = -1 };

struct address {
    char host[ADDRESS_HOST_SIZE]; /* a name, or an IP address without brackets */
    int port;                     /* 0 to 65535, or ADDRESS_NO_PORT */
};

/* Reads HOST or [V6], with or without :PORT. */
bool address_parse(const char *text, struct address *address);

/* True for "localhost", 127.0.0.0/8 and ::1. Other names may resolve to anything. */
bool address_is_loopback(const struct address *address);
