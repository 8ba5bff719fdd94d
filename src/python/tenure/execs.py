"""Execs that have an id: `Exec` asks about one, and `Process` is connected to one."""

from __future__ import annotations

import json
import threading
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from signal import Signals
from typing import Any
from urllib.parse import quote

from .channel import Channel, acquire_by, deadline_after
from .client import Client, Request
from .errors import ApiError, Detached, NotFound, StreamCut, api_error
from .fields import as_bytes, json_body
from .handle import HOST_ANSWER_SECONDS, Handle
from .results import ExecResult, Output, RecentOutput

INPUT, STDERR = b"\0", b"\2"
# These mean that the request was at fault, and nothing ran.
REFUSALS = ("bad_message", "bad_path")


class Exec(Handle):
    """An exec in a sandbox. `info` is its record as last read; `refresh` reads it again."""

    def __init__(self, client: Client, sandbox_path: str, info: dict[str, Any]) -> None:
        self.id: str = info["exec_id"]
        self.info = info
        self._sandbox_path = sandbox_path
        super().__init__(client, f"{sandbox_path}/execs/{quote(self.id, safe='')}")

    @property
    def running(self) -> bool:
        return bool(self.info["running"])

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return self.info.get("exit_code")

    @property
    def timed_out(self) -> bool:
        return bool(self.info.get("timed_out"))

    def refresh(self) -> Exec:
        self.recent_output()
        return self

    def recent_output(self) -> RecentOutput:
        """Its newest 256 KiB of output. This also reads its record again."""
        record = self._ask_host("", "exec_id", encoding="base64")
        stdout, stderr = b64decode(record.pop("stdout")), b64decode(record.pop("stderr"))
        self.info = record
        return RecentOutput(stdout, stderr, record.get("truncated", False))

    def attach(self) -> Process:
        """Connects to it, beginning with its recent output. Whoever was attached is detached."""
        channel = Channel(self._client, f"{self._path}/attach")
        return Process(self._client, self._sandbox_path, channel)

    def signal(self, signal: str | int = "TERM") -> None:
        """Signals its process group, ahead of any unread input. Harmless once it has ended."""
        name = signal if isinstance(signal, str) else Signals(signal).name
        body = json_body(signal=name.removeprefix("SIG"))
        try:
            with _unless_forgotten():
                self._client.fetch(
                    Request("POST", f"{self._path}/signal", body, held_seconds=HOST_ANSWER_SECONDS)
                )
        except ApiError as error:
            if error.code != "not_running":
                raise
            # That is also said of a paused sandbox, which refuses this question too.
            with _unless_forgotten():
                self._ask_host("", "exec_id")

    def kill(self) -> None:
        """Kills it, and has the sandbox forget its record and output."""
        with _unless_forgotten():
            self._client.fetch(
                Request("DELETE", self._path, held_seconds=HOST_ANSWER_SECONDS, repeatable=True)
            )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} {self.info['cmd']!r}>"


class Process(Exec):
    """An exec with its input and output. Closing it kills the command, unless that is detached.

    One thread may read while others write. As with a pipe, a command whose output is not read
    comes to a stop, and then so does `write`.
    """

    def __init__(self, client: Client, sandbox_path: str, channel: Channel) -> None:
        self._channel = channel
        self._reading = threading.Lock()
        self._last: dict[str, Any] | None = None
        self._is_leaving = False
        super().__init__(client, sandbox_path, _await_start(channel))

    def write(self, data: bytes | str) -> None:
        """Raises BrokenPipeError once the stream is over."""
        self._channel.send_bytes(as_bytes(data), INPUT)

    def close_input(self) -> None:
        """On a terminal, this types Ctrl-D."""
        self._tell(type="stdin_end")

    def resize(self, rows: int, cols: int) -> None:
        # The controller would answer a bad size by ending the stream, and so the command.
        if not (0 < rows < 1 << 16 and 0 < cols < 1 << 16):
            raise ValueError("rows and cols must be from 1 to 65535")
        self._tell(type="resize", rows=rows, cols=cols)

    def read(self, timeout_seconds: float | None = None) -> Output | None:
        """The next piece of output, or None after the last. A TimeoutError loses nothing."""
        return self._read(deadline_after(timeout_seconds))

    def __iter__(self) -> Iterator[Output]:
        return iter(self.read, None)

    def wait(self, timeout_seconds: float | None = None) -> int:
        """Its exit code. Output that has not been read is dropped."""
        deadline = deadline_after(timeout_seconds)
        while self._read(deadline):
            if time.monotonic() > deadline:
                raise TimeoutError("the command has not ended")
        if self.exit_code is None:
            raise Detached(f"exec {self.id} is detached; attach to it again to wait for it")
        return self.exit_code

    def communicate(self, stdin: bytes | str = b"") -> ExecResult:
        """Writes this and closes the input, while it gathers all the output that is unread."""
        def feed(data: bytes) -> None:
            with suppress(BrokenPipeError):
                self.write(data)
                self.close_input()

        threading.Thread(target=feed, args=(as_bytes(stdin),), daemon=True).start()
        gathered = {"stdout": bytearray(), "stderr": bytearray()}
        for output in self:
            gathered[output.stream] += output.data
        return ExecResult(
            self.wait(), bytes(gathered["stdout"]), bytes(gathered["stderr"]),
            self.info["duration_ms"], self.timed_out, self.info.get("truncated", False),
        )

    def detach(self) -> None:
        """Leaves it running, once it has taken the input written so far."""
        self._is_leaving = True
        self._tell(type="detach")
        while self.read():
            continue

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _tell(self, **message: str | int) -> None:
        self._channel.send(json.dumps(message))

    def _read(self, deadline: float) -> Output | None:
        acquire_by(self._reading, deadline)
        try:
            while self._last is None:
                message = self._channel.receive(deadline)
                if isinstance(message, bytes):
                    return Output("stderr" if message[:1] == STDERR else "stdout", message[1:])
                if message["type"] in ("exit", "detached"):
                    self._note_last(message)
            if self._last["type"] == "detached" and not self._is_leaving:
                raise Detached(f"another client has attached to exec {self.id}")
            return None
        finally:
            self._reading.release()

    def _note_last(self, message: dict[str, Any]) -> None:
        # That older output was dropped is told at the start, and not again.
        news = {name: value for name, value in message.items() if name not in ("type", "truncated")}
        self.info = {**self.info, "running": False, **news, "attached": False}
        self._last = message
        self._channel.abort()


def _await_start(channel: Channel) -> dict[str, Any]:
    try:
        record = channel.receive()
        if isinstance(record, bytes) or record.pop("type") != "started":
            raise StreamCut("the stream did not begin with the exec's record")
        return record
    except BaseException as error:
        channel.abort()
        if isinstance(error, StreamCut) and error.code in REFUSALS:
            words = str(error).removesuffix(f" ({error.code})")
            raise api_error(400, json_body(error=words, code=error.code), "") from None
        raise


@contextmanager
def _unless_forgotten() -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        if error.code != "unknown_exec":
            raise
