#include "microvm/host/sockets.h"

#include <err.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const struct {
    struct sockaddr_un address;
    int type;
} endpoints[] = {
    [ENDPOINT_MONITOR] = { { AF_UNIX, "microvm-monitor.sock" }, SOCK_STREAM },
    [ENDPOINT_CHANNELS] = { { AF_UNIX, "microvm-channels.sock" }, SOCK_SEQPACKET },
};

int endpoint_listen(enum endpoint endpoint)
{
    const struct sockaddr_un *address = &endpoints[endpoint].address;
    int listener = socket(AF_UNIX, endpoints[endpoint].type | SOCK_CLOEXEC, 0);
    unlink(address->sun_path);
    if (listener < 0 || bind(listener, (const struct sockaddr *)address, sizeof *address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        err(EXIT_RUNTIME, "cannot listen on %s", address->sun_path);
    return listener;
}

static int try_connect(enum endpoint endpoint)
{
    const struct sockaddr_un *address = &endpoints[endpoint].address;
    int connection = socket(AF_UNIX, endpoints[endpoint].type | SOCK_CLOEXEC, 0);
    if (connection < 0)
        err(EXIT_RUNTIME, "cannot make a socket");
    if (connect(connection, (const struct sockaddr *)address, sizeof *address) == 0)
        return connection;
    close(connection);
    return -1;
}

int endpoint_connect(enum endpoint endpoint)
{
    int connection = try_connect(endpoint);
    if (connection < 0)
        err(EXIT_RUNTIME, "the guest is not running: %s", endpoints[endpoint].address.sun_path);
    return connection;
}

bool endpoint_is_open(enum endpoint endpoint)
{
    int connection = try_connect(endpoint);
    return connection >= 0 && close(connection) == 0;
}
