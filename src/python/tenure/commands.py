"""The four ways to run a command: gathered, streamed, interactive and detached."""

import shlex
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from .channel import Channel
from .client import Request
from .errors import ApiError, CommandError, StreamCut, excerpt
from .events import read_events
from .execs import Exec, Process
from .fields import as_bytes, given, json_body, parsed
from .handle import COMMAND_SECONDS, HOST_ANSWER_SECONDS, Handle
from .results import ExecResult

T = TypeVar("T")
Command = str | Sequence[str]
# With these nothing ran, and a plain shell line could still go by way of the database.
NO_STREAM_CODES = ("unsupported", "no_stream", "too_many_streams")


class CommandCalls(Handle):
    def exec(
        self,
        cmd: Command,
        timeout_seconds: float | None = None,
        *,
        check: bool = False,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | str | None = None,
        tty: bool = False,
    ) -> ExecResult:
        """Runs a shell line or an argument list, at most once."""
        options = given(cwd=cwd, env=env or None, stdin=_base64(stdin), tty=tty or None)

        def send(cmd: Command) -> bytes:
            body = json_body(cmd=cmd, timeout_seconds=timeout_seconds, encoding="base64", **options)
            return self._client.fetch(
                Request("POST", f"{self._path}/exec", body, held_seconds=_held(timeout_seconds))
            )

        reply = parsed(_in_a_form_that_works(send, cmd, options), "exit_code")
        result = ExecResult(
            exit_code=reply["exit_code"],
            stdout_bytes=b64decode(reply["stdout"]),
            stderr_bytes=b64decode(reply["stderr"]),
            duration_ms=reply["duration_ms"],
            timed_out=reply.get("timed_out", False),
            truncated=reply.get("truncated", False),
        )
        if check and result.exit_code != 0:
            ending = "timed out" if result.timed_out else f"exited with {result.exit_code}"
            error = CommandError(f"{cmd!r} {ending}: {excerpt(result.stderr_bytes) or 'no stderr'}")
            error.result = result
            raise error
        return result

    def exec_stream(
        self,
        cmd: Command,
        timeout_seconds: float | None = None,
        *,
        on_stdout: Callable[[str], object] | None = None,
        on_stderr: Callable[[str], object] | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        tty: bool = False,
    ) -> int:
        """Runs a command at most once, passes on its output as it comes, and gives its exit code.

        An exception from a callback hangs up, which kills the command.
        """
        options = given(cwd=cwd, env=env or None, stdin=stdin, tty=tty or None)
        callbacks = {"stdout": on_stdout, "stderr": on_stderr}

        def request(cmd: Command) -> Request:
            body = json_body(cmd=cmd, timeout_seconds=timeout_seconds, **options)
            return Request(
                "POST", f"{self._path}/exec/stream", body,
                accept="text/event-stream", held_seconds=_held(timeout_seconds),
            )

        with ExitStack() as stack:
            response = _in_a_form_that_works(
                lambda cmd: stack.enter_context(self._client.open(request(cmd))), cmd, options
            )
            for name, data in read_events(response):
                if name == "exit":
                    return int(parsed(data, "exit_code")["exit_code"])
                if name == "error":
                    event = parsed(data, "error")
                    cut = StreamCut(event["error"])
                    cut.code = event.get("code")
                    raise cut
                if callback := callbacks.get(name):
                    callback(parsed(data, "chunk")["chunk"])
        raise StreamCut("the stream ended before the command's exit code came")

    def spawn(
        self,
        cmd: Command,
        timeout_seconds: float | None = None,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        tty: bool = False,
        rows: int | None = None,
        cols: int | None = None,
        detach: bool = False,
    ) -> Process:
        """Starts a command to talk to, with no time limit unless one is given.

        With `detach` it outlives the connection. Needs websocket-client.
        """
        request = json_body(
            cmd=_as_json(cmd), timeout_seconds=timeout_seconds, cwd=cwd, env=env, tty=tty,
            rows=rows, cols=cols, detach=detach,
        )
        channel = Channel(self._client, f"{self._path}/exec")
        channel.send(request.decode())
        return Process(self._client, self._path, channel)

    def exec_detached(
        self,
        cmd: Command,
        timeout_seconds: float | None = None,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | str | None = None,
        tty: bool = False,
    ) -> Exec:
        """Starts a command that runs on by itself. Without `stdin`, its input stays open."""
        body = json_body(
            detach=True, cmd=_as_json(cmd), timeout_seconds=timeout_seconds, cwd=cwd, env=env,
            stdin=_base64(stdin), tty=tty, encoding="base64",
        )
        request = Request("POST", f"{self._path}/exec", body, held_seconds=HOST_ANSWER_SECONDS)
        return Exec(self._client, self._path, parsed(self._client.fetch(request), "exec_id"))

    def execs(self) -> list[Exec]:
        """Those that are detached or spawned, oldest first."""
        records = self._ask_host("/execs", "items")["items"]
        return [Exec(self._client, self._path, record) for record in records]

    def get_exec(self, exec_id: str) -> Exec:
        return Exec(self._client, self._path, {"exec_id": exec_id}).refresh()


def _in_a_form_that_works(send: Callable[[Command], T], cmd: Command, options: dict[str, Any]) -> T:
    """A list is sent as a list, since a root may have no shell.

    Controllers and hosts without streams take only a shell line. They refuse a list before anything
    runs, so it is safe to send it again, quoted.
    """
    try:
        return send(_as_json(cmd))
    except ApiError as error:
        wants_line = error.code == "invalid_field" and error.body["error"].startswith("cmd ")
        can_do_without = error.code in NO_STREAM_CODES and not options
        if isinstance(cmd, str) or not (wants_line or can_do_without):
            raise
    return send(shlex.join(cmd))


def _as_json(cmd: Command) -> str | list[str]:
    return cmd if isinstance(cmd, str) else list(cmd)


def _base64(stdin: bytes | str | None) -> str | None:
    return None if stdin is None else b64encode(as_bytes(stdin)).decode()


def _held(timeout_seconds: float | None) -> float:
    # A timeout out of range is left for the controller to refuse, in its own words.
    return COMMAND_SECONDS if timeout_seconds is None else min(max(timeout_seconds, 0), 86400)
