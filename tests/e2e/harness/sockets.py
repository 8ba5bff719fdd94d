"""Bare connections to a controller, for requests that no HTTP library would send."""

import contextlib
import http.client
import os
import resource
import select
import socket

from harness import Reply

KIB, MIB = 1 << 10, 1 << 20


def head(method, path, *headers, length=None):
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost", *headers]
    if length is not None:
        lines.append(f"Content-Length: {length}")
    return "\r\n".join([*lines, "", ""]).encode()


class Wire(socket.socket):
    """Connects and sends `data`. With a small `window`, unread replies stay with the server."""

    def __init__(self, controller, data=b"", window=None):
        super().__init__()
        self.settimeout(60)
        if window:
            self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
        self.connect(("127.0.0.1", controller.port))
        self.offer(data)

    def offer(self, data):
        """Sends, and says whether the server was still there to take it."""
        with contextlib.suppress(ConnectionError):
            self.sendall(data)
            return True
        return False

    def reply(self):
        with contextlib.closing(http.client.HTTPResponse(self)) as response:
            response.begin()
            return Reply(response.status, response.headers, response.read())

    def rest(self):
        """Everything until the server closes."""
        received = b""
        with contextlib.suppress(ConnectionError):
            while data := self.recv(MIB):
                received += data
        return received

    def shows(self, event):
        poll = select.poll()
        poll.register(self, event)
        return bool(poll.poll(0))

    def answered(self):
        return self.shows(select.POLLIN)

    def hung_up(self):
        return self.shows(select.POLLRDHUP)


def exchange(controller, data):
    with Wire(controller) as wire:
        wire.sendall(data)
        return wire.reply()


def held_poll(host):
    """A request for work that the controller will hold."""
    query = f"holder={host.holder}&after={host.work()['cursor']}&wait=60s"
    return head("GET", f"/v1/agents/{host.id}/work?{query}")


def server_ends(port):
    """The kernel's rows for the far end of the connection from that port."""
    with open("/proc/net/tcp") as table:
        return [row for row in map(str.split, table) if row[2].endswith(f":{port:04X}")]


def unread_bytes(port):
    return sum(int(row[4].split(":")[1], 16) for row in server_ends(port))


def holds_socket(controller, port):
    """Whether the controller still has its end of the connection from that port open."""
    owned = set()
    for entry in os.scandir(f"/proc/{controller.pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            owned.add(os.readlink(entry))
    return any(f"socket:[{row[9]}]" in owned for row in server_ends(port))


def limit_descriptors(controller, count):
    _, hard = resource.prlimit(controller.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(controller.pid, resource.RLIMIT_NOFILE, (count, hard))
