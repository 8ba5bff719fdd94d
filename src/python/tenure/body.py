"""A reply's body, read as it arrives.

Asked for part of a body, http.client takes a connection that closes early for the body's end. So
every file and log is read through here, where that is an error.
"""

import io
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPException
from typing import Any

from .client import PIECE_BYTES, Client, Request, keep_alive
from .errors import StreamCut


class Body(io.RawIOBase):
    """Gives b"" only at the true end, and otherwise raises StreamCut, again at every later read."""

    def __init__(self, client: Client, request: Request) -> None:
        self._open = ExitStack()
        self._fault: str | None = None
        self._socket, self._response = client.repeating(
            request, lambda _: self._open.enter_context(client.exchange(request))
        )
        self.status = self._response.status
        self.headers = self._response.headers

    def allow_silence(self) -> None:
        """From now on only the kernel's probes decide that the controller has gone."""
        self._socket.settimeout(None)
        keep_alive(self._socket)

    def piece(self, size: int = PIECE_BYTES) -> bytes:
        """Whatever has arrived, up to that size."""
        if self._fault is None:
            try:
                piece = self._response.read1(size)
                if piece or not size or not self._response.length:
                    return piece
                self._fault = f"{self._response.length} bytes were still to come"
            except (OSError, HTTPException) as error:
                self._fault = str(error)
        raise StreamCut(f"the stream was cut before its end ({self._fault})")

    def interrupt(self) -> None:
        """Wakes a thread that is reading, which then finds the stream cut."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self.piece(min(len(buffer), PIECE_BYTES))
        buffer[:len(piece)] = piece
        return len(piece)

    def readall(self) -> bytes:
        return b"".join(iter(self.piece, b""))

    def close(self) -> None:
        self._fault = "it was closed"
        self._open.close()
        super().close()
