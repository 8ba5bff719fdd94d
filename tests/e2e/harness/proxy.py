"""A loopback TCP proxy that misbehaves on request."""

import contextlib
import socket
import threading
import time

from .ports import free_port

DIRECTIONS = {"both": {"up", "down"}, "up": {"up"}, "down": {"down"}}
PARSE_COMMIT = b"P\0\0\0\x0e\0COMMIT\0"


def hang_up(*sockets):
    for end in sockets:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Link:
    def __init__(self, client, server, dropped):
        self.ends = (client, server)
        self.dropped = set(dropped)
        self.was_held = False


class Proxy:
    """Direction "up" is from the client to the server, and "down" is the way back."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.links = []
        self.refusing = False
        self.dropped = set()
        self.delays_s = {"up": 0, "down": 0}
        self.trap = self.fatal = None
        self.trapped = threading.Event()
        self.let_go = threading.Event()
        self.lock = threading.Lock()
        self.listener = socket.create_server(("127.0.0.1", self.port), backlog=512)
        threading.Thread(target=self.accept, daemon=True).start()

    def cut(self, refuse=True):
        """Closes every connection and, until heal, each new one."""
        with self.lock:
            self.refusing = refuse
            for link in self.links:
                hang_up(*link.ends)

    def blackhole(self, direction="both", new_connections=True):
        """Swallows bytes, and closes too. A connection that it touched stays silent for good."""
        with self.lock:
            if new_connections:
                self.dropped = DIRECTIONS[direction]
            for link in self.links:
                link.dropped |= DIRECTIONS[direction]

    def delay(self, seconds, direction="both"):
        self.delays_s.update(dict.fromkeys(DIRECTIONS[direction], seconds))

    def hold_back(self, text):
        """Until heal, stalls any connection whose client sends this text, and sets `trapped`."""
        self.let_go.clear()
        self.trap = text.encode()

    def lose_commit(self, text=""):
        """The next transaction with this text in it reaches PostgreSQL up to its COMMIT. Its
        connection is then silent for good, and `trapped` is set."""
        self.fatal = text.encode()

    def heal(self):
        """New connections work again, and nothing is delayed or held back."""
        self.trap = self.fatal = None
        self.let_go.set()
        self.refusing = False
        self.dropped = set()
        self.delay(0)

    def close(self):
        hang_up(self.listener)
        self.listener.close()
        self.let_go.set()
        self.cut()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client):
        with client, socket.socket() as server:
            if self.refusing or server.connect_ex(("127.0.0.1", self.target_port)):
                return
            with self.lock:
                if self.refusing:
                    return
                link = Link(client, server, self.dropped)
                self.links.append(link)
            down = threading.Thread(target=self.pump, args=(link, server, client, "down"),
                                    daemon=True)
            down.start()
            self.pump(link, client, server, "up")
            down.join()
            with self.lock:
                self.links.remove(link)

    def pump(self, link, source, sink, direction):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if direction == "up" and (trap := self.trap) and trap in data:
                    link.was_held = True
                    self.trapped.set()
                    self.let_go.wait()
                time.sleep(self.delays_s[direction])
                if (fatal := self.fatal) is not None and fatal in data and PARSE_COMMIT in data:
                    self.fatal = None
                    link.dropped |= DIRECTIONS["both"]
                    sink.sendall(data.partition(PARSE_COMMIT)[0])
                    self.trapped.set()
                if direction not in link.dropped:
                    sink.sendall(data)
        if direction not in link.dropped:
            hang_up(source, sink)
