"""Loopback ports that stay ours while a server that uses one is down."""

import errno
import random
import socket

# Below the kernel's range for outgoing connections, so that no client takes one by chance.
PORTS = range(15000, 32000)

reservations = []


def free_port():
    """An abstract socket, held until exit, reserves the number against other workers and runs."""
    while True:
        port = random.SystemRandom().choice(PORTS)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0tenure-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            reservation.close()
            if error.errno != errno.EADDRINUSE:
                raise
            continue
        reservations.append(reservation)
        return port
