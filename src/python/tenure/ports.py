"""Reaching a port inside a sandbox: by one connection, or through a port of this machine."""

from __future__ import annotations

import logging
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from selectors import EVENT_READ

from .channel import MESSAGE_BYTES, Channel, deadline_after, websocket_library
from .duplex import Selector
from .errors import TenureError, Unsupported
from .fields import with_query
from .handle import Handle

ACCEPT_PAUSE_SECONDS = 0.1

log = logging.getLogger("tenure")


class Connection:
    """One TCP connection to a port inside. One thread may read while another writes."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._has_output_ended = self._has_input_ended = False

    def write(self, data: bytes) -> None:
        """Sends all of it. Raises BrokenPipeError once the stream is over."""
        if self._has_input_ended:
            raise BrokenPipeError("the connection's input has been closed")
        self._channel.send_bytes(data)

    def close_input(self) -> None:
        """Tells the server that nothing more is coming. It can still answer."""
        if not self._has_input_ended:
            self._has_input_ended = True
            self._channel.send(b"")

    def read(self, timeout_seconds: float | None = None) -> bytes:
        """The next bytes, or b"" once the server has closed its side. A cut raises StreamCut."""
        deadline = deadline_after(timeout_seconds)
        while not self._has_output_ended:
            message = self._channel.receive(deadline)
            if isinstance(message, bytes):
                self._has_output_ended = not message
                return message
        return b""

    def close(self) -> None:
        self._channel.close()

    def abort(self) -> None:
        """Closes at once, so that the server sees a reset and not an end."""
        self._channel.abort()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind:
            self.abort()
        else:
            self.close()


class Forward:
    """Listens at `host` and `port` until it is closed, and carries each connection inside.

    A connection that fails is reset, so that its client cannot take that for the end, and the
    cause goes to the logger "tenure".
    """

    def __init__(self, connect: Callable[[], Connection], host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family)
        self._listener.setblocking(False)
        self.host = host
        self.port: int = self._listener.getsockname()[1]
        self._connect = connect
        self._lock = threading.Lock()
        self._open: dict[socket.socket, Connection] = {}
        self._closed = threading.Event()
        self._bell, self._bell_pull = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        """Frees the port, and resets the connections that are open."""
        self._closed.set()
        self._bell_pull.close()
        self._acceptor.join()
        with self._lock:
            for local, inside in self._open.items():
                _break_off(local, inside)

    def __enter__(self) -> Forward:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _accept(self) -> None:
        with self._listener, self._bell, Selector() as selector:
            selector.register(self._listener, EVENT_READ)
            selector.register(self._bell, EVENT_READ)
            while selector.select() and not self._closed.is_set():
                try:
                    local, _ = self._listener.accept()
                except OSError as error:
                    log.warning("port %d cannot take a connection: %s", self.port, error)
                    self._closed.wait(ACCEPT_PAUSE_SECONDS)
                else:
                    threading.Thread(target=self._serve, args=(local,), daemon=True).start()

    def _serve(self, local: socket.socket) -> None:
        with local:
            try:
                # Every way out is a reset, but for the one that has carried everything.
                _reset_on_close(local, True)
                local.setblocking(True)
                local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._connect() as inside:
                    with self._lock:
                        if self._closed.is_set():
                            raise ConnectionAbortedError
                        self._open[local] = inside
                    _carry(local, inside)
            except (TenureError, OSError) as error:
                if isinstance(error, TenureError) and not self._closed.is_set():
                    log.warning("a connection to port %d failed: %s", self.port, error)
            finally:
                with self._lock:
                    self._open.pop(local, None)


class PortCalls(Handle):
    def connect(self, port: int) -> Connection:
        """Connects to that port on the sandbox's own loopback. Needs websocket-client."""
        return Connection(Channel(self._client, with_query(f"{self._path}/forward", port=port)))

    def forward(self, port: int, local_port: int = 0, *, host: str = "127.0.0.1") -> Forward:
        """Puts that port on this machine, by default on a free one. Needs websocket-client."""
        # Later failures can only be logged, so what would fail every connection is raised now.
        websocket_library()
        if not 0 < port < 1 << 16:
            raise ValueError("port must be from 1 to 65535")
        try:
            self._ask_host("/execs", "items")
        except Unsupported as error:
            error.args = (f"forward needs streams: {error}",)
            raise
        return Forward(lambda: self.connect(port), host, local_port)


def _carry(local: socket.socket, inside: Connection) -> None:
    """Returns once both directions have ended."""
    sender = threading.Thread(target=_carry_in, args=(local, inside), daemon=True)
    sender.start()
    try:
        while piece := inside.read():
            local.sendall(piece)
        _reset_on_close(local, False)
        local.shutdown(socket.SHUT_WR)
    except BaseException:
        _break_off(local, inside)
        raise
    finally:
        sender.join()


def _carry_in(local: socket.socket, inside: Connection) -> None:
    try:
        while piece := local.recv(MESSAGE_BYTES):
            try:
                inside.write(piece)
            except BrokenPipeError:
                return  # what the server said before is still to be read
        inside.close_input()
    except OSError:
        inside.abort()


def _break_off(local: socket.socket, inside: Connection) -> None:
    """Wakes both directions' threads, and tells neither peer of an orderly end."""
    inside.abort()
    with suppress(OSError):
        local.shutdown(socket.SHUT_RD)


def _reset_on_close(local: socket.socket, resets: bool) -> None:
    local.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
