"""A socket that one thread can read while another writes, for websocket-client to work on.

A plain one will not do, for two reasons. OpenSSL allows one call at a time on a connection, so no
call may block. And the library answers a ping from within a read: if that answer had to wait behind
a writer, which in turn waits for the process's output to be read, neither would ever go on. So
`send` only queues, and a writer then waits in `flush`.
"""

import math
import selectors
import socket
import ssl
import threading
import time
from collections import deque
from contextlib import suppress

from .client import PIECE_BYTES, keep_alive
from .errors import StreamCut

# A wait ends this often to look again, since another thread may have done what it waits for.
LOOK_SECONDS = 1.0
WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
# Unlike epoll, these need no descriptor of their own, and notice a socket that is closed.
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Expired(Exception):
    """A deadline has passed. It is no OSError, so that the library lets it through as it is."""


class Duplex:
    def __init__(self, connected: socket.socket, silence_seconds: float) -> None:
        connected.setblocking(False)
        keep_alive(connected)
        self.silence_seconds = silence_seconds
        self.read_deadline = math.inf
        # While it is not None, all that is read is added to it.
        self.transcript: bytearray | None = bytearray()
        self._socket = connected
        self._lock = threading.Lock()
        self._unsent: deque[memoryview] = deque()
        self._is_broken = False
        self._unread = bytearray()
        self._heard_at = time.monotonic()

    # What the library calls

    def send(self, data: bytes) -> int:
        with self._lock:
            self._unsent.append(memoryview(data))
        self._push()
        return len(data)

    def recv(self, size: int) -> bytes:
        while not self._unread:
            self._pull()
        piece = bytes(self._unread[:size])
        del self._unread[:size]
        return piece

    def gettimeout(self) -> None:
        return None

    def close(self) -> None:
        """The library closes after a refusal, whose body we still want. `hang_up` really does."""

    # What we call

    def flush(self, deadline: float = math.inf) -> bool:
        """Waits until all is sent. False if it never will be; what had come can still be read."""
        while self._push():
            self._wait(selectors.EVENT_WRITE, deadline)
        return not self._is_broken

    def hang_up(self) -> None:
        """Wakes every thread that is waiting."""
        with self._lock:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
            self._socket.close()

    def _push(self) -> bool:
        """Sends what fits now, and says whether more is left."""
        with self._lock:
            try:
                while self._unsent:
                    self._unsent[0] = self._unsent[0][self._socket.send(self._unsent[0]):]
                    if not self._unsent[0]:
                        self._unsent.popleft()
            except WOULD_BLOCK:
                return True
            except OSError:
                self._is_broken = True
                self._unsent.clear()
            return False

    def _pull(self) -> None:
        try:
            with self._lock:
                piece = self._socket.recv(PIECE_BYTES)
        except WOULD_BLOCK:
            if time.monotonic() > self._heard_at + self.silence_seconds:
                raise _cut(f"the controller was silent for {self.silence_seconds:g} s") from None
            writing = selectors.EVENT_WRITE if self._push() else 0
            self._wait(selectors.EVENT_READ | writing, self.read_deadline)
            return
        except OSError as error:
            raise _cut(str(error)) from error
        if not piece:
            raise _cut("the connection was closed")
        self._heard_at = time.monotonic()
        self._unread += piece
        if self.transcript is not None:
            self.transcript += piece

    def _wait(self, events: int, deadline: float) -> None:
        left_seconds = deadline - time.monotonic()
        if left_seconds <= 0:
            raise Expired
        # If another thread has hung up, the next read or write says so.
        with Selector() as selector, suppress(ValueError, OSError):
            selector.register(self._socket, events)
            selector.select(min(left_seconds, LOOK_SECONDS))


def _cut(cause: str) -> StreamCut:
    return StreamCut(f"the stream was cut before its end ({cause})")
