"""A WebSocket to a controller.

websocket-client does the handshake and the framing. It is optional, so it is imported only when a
channel is opened. The connection is the Client's own, so failover and certificates work as for any
other request, and no proxy variable or redirect can take the token elsewhere.
"""

import importlib
import io
import math
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPResponse
from typing import Any, cast
from urllib.parse import urlsplit

from .client import Client, awaiting_answer, refusal
from .duplex import Duplex, Expired
from .errors import ConfigError, StreamCut, TenureError
from .fields import parsed
from .handle import HOST_ANSWER_SECONDS

# The longest that a controller leaves between its pings.
PING_SECONDS = 15
GOODBYE_SECONDS = 2
MESSAGE_BYTES = 64 << 10


def websocket_library() -> Any:
    try:
        library = importlib.import_module("websocket")
        library.WebSocket  # PyPI's "websocket" is another package with the same module name
    except (ImportError, AttributeError) as error:
        raise ConfigError(
            "spawn, attach, connect and forward need websocket-client: "
            "apt-get install python3-websocket, or pip install websocket-client"
        ) from error
    return library


def deadline_after(timeout_seconds: float | None) -> float:
    return math.inf if timeout_seconds is None else time.monotonic() + timeout_seconds


def acquire_by(lock: threading.Lock, deadline: float) -> None:
    left_seconds = max(deadline - time.monotonic(), 0)
    if not lock.acquire(timeout=-1 if left_seconds == math.inf else left_seconds):
        raise TimeoutError("nothing came in time")


class Channel:
    """Safe to share between threads."""

    def __init__(self, client: Client, path: str) -> None:
        self._library = websocket_library()
        self._websocket = self._library.WebSocket(enable_multithread=True)
        self._reading = threading.Lock()
        self._cut: StreamCut | None = None
        with client.connection() as (url, connection):
            self._duplex = Duplex(connection.sock, client.timeout_seconds + HOST_ANSWER_SECONDS)
            connection.sock = None
            try:
                self._shake_hands(url + path, client.credentials())
            except BaseException:
                self.abort()
                raise
        self._duplex.transcript = None
        self._duplex.silence_seconds = client.timeout_seconds + PING_SECONDS

    def send(self, message: bytes | str) -> bool:
        """Waits while the far end is not reading. False if the stream is over."""
        opcodes = self._library.ABNF
        self._websocket.send(
            message, opcodes.OPCODE_TEXT if isinstance(message, str) else opcodes.OPCODE_BINARY
        )
        return self._duplex.flush()

    def send_bytes(self, data: bytes, prefix: bytes = b"") -> None:
        for start in range(0, len(data), MESSAGE_BYTES):
            if not self.send(prefix + data[start:start + MESSAGE_BYTES]):
                raise BrokenPipeError("the stream is over; reading it tells why")

    def receive(self, deadline: float = math.inf) -> bytes | dict[str, Any]:
        """The next binary message, or the next text message's fields.

        Each protocol marks its own end, so a close is a StreamCut, as an error message is.
        After a TimeoutError nothing is lost, and it can be called again.
        """
        acquire_by(self._reading, deadline)
        try:
            self._duplex.read_deadline = deadline
            if self._cut is None:
                message = self._next_message()
            if self._cut is not None:
                raise self._cut
            return message
        except Expired:
            raise TimeoutError("nothing came in time") from None
        except StreamCut as cut:
            self._cut = cut
            self.abort()
            raise
        finally:
            self._reading.release()

    def close(self) -> None:
        """Says goodbye first: closing with anything unread would discard what is still unsent."""
        deadline = deadline_after(GOODBYE_SECONDS)
        self._cut = self._cut or StreamCut("the stream was closed from this side")
        with suppress(TenureError, TimeoutError, Expired):
            self._websocket.send_close()
            self._duplex.flush(deadline)
            acquire_by(self._reading, deadline)
            try:
                self._duplex.read_deadline = deadline
                while time.monotonic() < deadline:
                    self._next_message()
            finally:
                self._reading.release()
        self.abort()

    def abort(self) -> None:
        self._duplex.hang_up()

    def _next_message(self) -> bytes | dict[str, Any]:
        try:
            opcode, data = self._websocket.recv_data()
        except self._library.WebSocketException as error:
            raise StreamCut(f"the stream is damaged ({error})") from error
        if opcode == self._library.ABNF.OPCODE_BINARY:
            return bytes(data)
        if opcode == self._library.ABNF.OPCODE_CLOSE:
            raise StreamCut("the stream was closed before its end")
        message = parsed(data, "type")
        if message["type"] == "error":
            cut = StreamCut(f"{message['error']} ({message['code']})")
            cut.code = message["code"]
            raise cut
        return message

    def _shake_hands(self, url: str, headers: dict[str, str]) -> None:
        with suppress(self._library.WebSocketException, ValueError, IndexError):
            self._websocket.connect(
                "ws" + url[len("http"):], socket=self._duplex, host=urlsplit(url).netloc,
                header=headers, suppress_origin=True, redirect_limit=0,
            )
            if self._websocket.status == HTTPStatus.SWITCHING_PROTOCOLS:
                return
        with awaiting_answer(), HTTPResponse(cast(Any, _Replay(self._duplex))) as response:
            response.begin()
            raise refusal(response)


class _Replay(io.RawIOBase):
    """A refused handshake's reply from its start, for http.client to read as any other refusal."""

    def __init__(self, duplex: Duplex) -> None:
        self._duplex = duplex
        self._position = 0

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        heard = cast(bytearray, self._duplex.transcript)
        with suppress(StreamCut):
            while len(heard) == self._position:
                self._duplex.recv(MESSAGE_BYTES)
        piece = heard[self._position:self._position + len(buffer)]
        buffer[:len(piece)] = piece
        self._position += len(piece)
        return len(piece)
