#include "microvm/host/sockets.h"

#include <err.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const struct {
    struct sockaddr_un address;
    int type;
} sockets[] = {
    [SOCKET_MONITOR] = { { AF_UNIX, "microvm-monitor.sock" }, SOCK_STREAM },
    [SOCKET_CHANNELS] = { { AF_UNIX, "microvm-channels.sock" }, SOCK_SEQPACKET },
};

int guest_socket_listen(enum guest_socket which)
{
    const struct sockaddr_un *address = &sockets[which].address;
    int listener = socket(AF_UNIX, sockets[which].type | SOCK_CLOEXEC, 0);
    unlink(address->sun_path);
    if (listener < 0 || bind(listener, (const struct sockaddr *)address, sizeof *address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        err(EXIT_RUNTIME, "cannot listen on %s", address->sun_path);
    return listener;
}

static int try_connect(enum guest_socket which)
{
    const struct sockaddr_un *address = &sockets[which].address;
    int connection = socket(AF_UNIX, sockets[which].type | SOCK_CLOEXEC, 0);
    if (connection < 0)
        err(EXIT_RUNTIME, "cannot make a socket");
    if (connect(connection, (const struct sockaddr *)address, sizeof *address) == 0)
        return connection;
    close(connection);
    return -1;
}

int guest_socket_connect(enum guest_socket which)
{
    int connection = try_connect(which);
    if (connection < 0)
        err(EXIT_RUNTIME, "the guest is not running: %s", sockets[which].address.sun_path);
    return connection;
}

bool guest_socket_is_open(enum guest_socket which)
{
    int connection = try_connect(which);
    return connection >= 0 && close(connection) == 0;
}
