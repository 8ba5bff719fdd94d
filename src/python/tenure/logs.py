"""The main process's output: so far, or as it comes."""

from __future__ import annotations

from collections.abc import Iterator
from email.message import Message
from typing import Literal

from .body import Body
from .client import Request
from .errors import StreamCut, unsupported
from .fields import with_query
from .handle import HOST_ANSWER_SECONDS, Handle

LogName = Literal["stdout", "stderr", "both"]


class Log:
    """A log's bytes, in pieces as they arrive. Nothing is added to them or skipped.

    `offset` is that of the next byte, and so where to resume after a StreamCut. It starts later
    than was asked if the oldest output has been dropped. An offset means nothing under another
    `fencing_token`, since a sandbox that is replaced begins its log again.
    """

    def __init__(self, body: Body) -> None:
        self.offset = int(body.headers["Tenure-Offset"])
        self.fencing_token = int(body.headers["Tenure-Fencing-Token"])
        self._body = body
        self._stopped = False

    def __iter__(self) -> Iterator[bytes]:
        try:
            while piece := self._body.piece():
                self.offset += len(piece)
                yield piece
        except StreamCut:
            if not self._stopped:
                raise

    def stop(self) -> None:
        """Ends the iteration without an error. Safe from any thread."""
        self._stopped = True
        self._body.interrupt()

    def close(self) -> None:
        self._body.close()

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class LogCalls(Handle):
    def logs(self, *, stream: LogName = "both") -> str:
        """The main process's output so far."""
        reply = self._client.ask(self._log_request(stream))
        if stream != "both":
            _require_position(reply.headers, f'stream="{stream}"')
        return reply.body.decode(errors="replace")

    def open_logs(self, *, follow: bool = False, offset: int = 0, stream: LogName = "both") -> Log:
        """The output from that offset on; with `follow`, until the sandbox ends."""
        body = Body(self._client, self._log_request(stream, follow=follow or None, offset=offset))
        _require_position(body.headers, "offset")
        if follow:
            body.allow_silence()
        return Log(body)

    def _log_request(self, stream: LogName, **query: int | None) -> Request:
        return Request(
            "GET", with_query(f"{self._path}/logs", stream=stream, **query),
            accept="text/plain", held_seconds=HOST_ANSWER_SECONDS, repeatable=True,
        )


def _require_position(headers: Message, option: str) -> None:
    # A log that came through the database has no position, and has both streams whatever was asked.
    if "Tenure-Offset" not in headers:
        raise unsupported(option)
