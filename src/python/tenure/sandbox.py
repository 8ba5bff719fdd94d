"""A sandbox, and the routes that act on one."""

from __future__ import annotations

import builtins
import json
import shlex
import uuid
from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal
from urllib.parse import quote, urlencode

from .client import Client, Request
from .errors import CommandError, NotFound, OutcomeUnknown, TenureError, excerpt, json_object
from .events import read_events
from .results import ExecResult, Lifecycle

SANDBOXES = "/v1/sandboxes"
# The controller's defaults: the longest that it holds each kind of request.
CREATE_SECONDS = 25
COMMAND_SECONDS = 60
HOST_ANSWER_SECONDS = 25
ENDED_STATUSES = ("deleted", "failed")


class Sandbox:
    """A handle on one sandbox. Leaving a `with` block kills it.

    `info` is the controller's record as last read; `refresh` reads it again.

    `existed` is False if the `create` that gave this handle made the sandbox, and True if it was
    there before. It is None if nobody can tell: the id was the caller's, and an attempt that got
    no clear answer may or may not have made it.
    """

    def __init__(self, info: dict[str, Any], client: Client) -> None:
        self.id: str = info["id"]
        self.info = info
        self.existed: bool | None = True
        self._client = client
        self._path = _sandbox_path(self.id)

    @classmethod
    def create(
        cls,
        template: str | None = None,
        *,
        id: str | None = None,
        command: str | Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        cpu: float | None = None,
        memory_mb: int | None = None,
        disk_mb: int | None = None,
        resources: Mapping[str, int] | None = None,
        region: str | None = None,
        labels: Mapping[str, str] | None = None,
        features: Sequence[str] | None = None,
        stream_memory: bool | None = None,
        ttl_seconds: float | None = None,
        persistent: bool | None = None,
        on_host_loss: Literal["keep", "replace"] | None = None,
        grace_seconds: float | None = None,
        metadata: Mapping[str, str] | None = None,
        client: Client | None = None,
        **fields: Any,
    ) -> Sandbox:
        """Starts a sandbox and waits until it has run.

        The id is chosen here, before the first attempt, so every retry names the same sandbox.
        Any other keyword is sent as the field of that name, which the controller checks.

        With the `id` and request of an earlier create, this starts nothing and gives that sandbox,
        even if it has ended. `existed` and `ended` tell.
        """
        client = client or Client()
        id_is_new = id is None
        id = str(uuid.uuid4()) if id is None else id
        body = _json_body(
            id=id, template=template, command=command, env=env, cpu=cpu, memory_mb=memory_mb,
            resources=resources, region=region, labels=labels, stream_memory=stream_memory,
            ttl_seconds=ttl_seconds, persistent=persistent, on_host_loss=on_host_loss,
            grace_seconds=grace_seconds, metadata=metadata, disk_mb=disk_mb, features=features,
            **fields,
        )
        request = Request("POST", SANDBOXES, body, held_seconds=CREATE_SECONDS, repeatable=True)
        try:
            reply = client.ask(request)
            sandbox = cls(_parsed(reply.body, "id"), client)
        except TenureError as error:
            error.sandbox_id = id
            raise
        if id_is_new or reply.status == HTTPStatus.CREATED:
            sandbox.existed = False
        elif reply.repeated:
            sandbox.existed = None
        return sandbox

    @classmethod
    def get(cls, id: str, *, client: Client | None = None) -> Sandbox:
        client = client or Client()
        request = Request("GET", _sandbox_path(id), repeatable=True)
        return cls(_parsed(client.fetch(request), "id"), client)

    @classmethod
    def list(
        cls,
        *,
        ended: bool = False,
        status: str | None = None,
        template: str | None = None,
        region: str | None = None,
        owner_agent_id: str | None = None,
        client: Client | None = None,
    ) -> builtins.list[Sandbox]:
        """Every unfinished sandbox, or every ended one, or every one with the given status."""
        client = client or Client()
        query = _given(
            status=status, template=template, region=region, owner_agent_id=owner_agent_id,
            ended=json.dumps(ended) if status is None else None,
        )
        sandboxes = []
        while True:
            request = Request("GET", f"{SANDBOXES}?{urlencode(query)}", repeatable=True)
            page = _parsed(client.fetch(request), "items")
            sandboxes += [cls(info, client) for info in page["items"]]
            if page.get("next") is None:
                return sandboxes
            query["after"] = page["next"]

    @property
    def status(self) -> str:
        return str(self.info["status"])

    @property
    def ended(self) -> bool:
        return self.status in ENDED_STATUSES

    @property
    def end_reason(self) -> str | None:
        """Once it has ended: exited, deleted, ttl, drain, out_of_memory, host_lost or start_failed.

        None until then, and from a controller too old to say.
        """
        return self.info.get("end_reason")

    @property
    def ended_at(self) -> str | None:
        """When it ended, in RFC 3339."""
        return self.info.get("ended_at")

    def refresh(self) -> Sandbox:
        self.info = self.get(self.id, client=self._client).info
        return self

    def exec(
        self, cmd: str | Sequence[str], timeout_seconds: float | None = None, *, check: bool = False
    ) -> ExecResult:
        """Runs a shell line or an argument list, at most once."""
        body = _json_body(cmd=_shell_line(cmd), timeout_seconds=timeout_seconds, encoding="base64")
        held_seconds = _command_seconds(timeout_seconds)
        request = Request("POST", f"{self._path}/exec", body, held_seconds=held_seconds)
        reply = _parsed(self._client.fetch(request), "exit_code")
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
        cmd: str | Sequence[str],
        timeout_seconds: float | None = None,
        *,
        on_stdout: Callable[[str], object] | None = None,
        on_stderr: Callable[[str], object] | None = None,
    ) -> int:
        """Runs a command at most once, passes on its output as it comes, and gives its exit code.

        An exception from a callback hangs up, which kills the command.
        """
        body = _json_body(cmd=_shell_line(cmd), timeout_seconds=timeout_seconds)
        request = Request(
            "POST", f"{self._path}/exec/stream", body,
            accept="text/event-stream", held_seconds=_command_seconds(timeout_seconds),
        )
        callbacks = {"stdout": on_stdout, "stderr": on_stderr}
        with self._client.open(request) as response:
            for name, data in read_events(response):
                if name == "exit":
                    return int(_parsed(data, "exit_code")["exit_code"])
                if name == "error":
                    raise OutcomeUnknown(_parsed(data, "error")["error"])
                if callback := callbacks.get(name):
                    callback(_parsed(data, "chunk")["chunk"])
        raise OutcomeUnknown("the stream ended before the command's exit code came")

    def write_file(self, path: str, content: bytes | str) -> None:
        # Not repeatable: a copy that arrived late could undo the caller's next write.
        body = content.encode() if isinstance(content, str) else content
        self._client.fetch(Request(
            "PUT", self._file_path(path), body,
            content_type="application/octet-stream", held_seconds=COMMAND_SECONDS,
        ))

    def read_file(self, path: str) -> bytes:
        return self._client.fetch(Request(
            "GET", self._file_path(path),
            accept="application/octet-stream", held_seconds=COMMAND_SECONDS, repeatable=True,
        ))

    def logs(self) -> str:
        """The main process's output so far."""
        request = Request(
            "GET", f"{self._path}/logs",
            accept="text/plain", held_seconds=HOST_ANSWER_SECONDS, repeatable=True,
        )
        return self._client.fetch(request).decode(errors="replace")

    def lifecycle(self) -> Lifecycle:
        return self._lifecycle("GET", None)

    def extend(self, seconds: float) -> Lifecycle:
        """Makes the sandbox end this long from now, whatever time it had left."""
        return self._lifecycle("PATCH", _json_body(expires_in_seconds=seconds))

    def set_ttl(self, ttl_seconds: float) -> Lifecycle:
        """Sets the whole lifetime, which counts from the sandbox's start.

        A sandbox that is already older than that ends at once. `extend` counts from now.
        """
        return self._lifecycle("PATCH", _json_body(ttl_seconds=ttl_seconds))

    def set_persistent(self, persistent: bool = True) -> Lifecycle:
        return self._lifecycle("PATCH", _json_body(persistent=persistent))

    def pause(self) -> None:
        self._change("pause")

    def resume(self) -> None:
        self._change("resume")

    def kill(self) -> None:
        """Returns once the stop is recorded. Harmless on a sandbox that has ended."""
        with suppress(NotFound):
            self._client.fetch(Request("DELETE", self._path, repeatable=True))

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def __repr__(self) -> str:
        return f"<Sandbox {self.id} {self.status}>"

    def _file_path(self, path: str) -> str:
        return f"{self._path}/fs?path={quote(path, safe='')}"

    def _lifecycle(self, method: str, body: bytes | None) -> Lifecycle:
        request = Request(
            method, f"{self._path}/lifecycle", body,
            held_seconds=HOST_ANSWER_SECONDS if body else 0, repeatable=True,
        )
        reply = _parsed(self._client.fetch(request), "persistent")
        return Lifecycle(reply.get("ttl_seconds"), reply["persistent"], reply.get("expires_at"))

    def _change(self, verb: str) -> None:
        request = Request("POST", f"{self._path}/{verb}", held_seconds=COMMAND_SECONDS)
        self.info = _parsed(self._client.fetch(request), "id")


def _sandbox_path(id: str) -> str:
    return f"{SANDBOXES}/{quote(id, safe='')}"


def _shell_line(cmd: str | Sequence[str]) -> str:
    return cmd if isinstance(cmd, str) else shlex.join(cmd)


def _command_seconds(timeout_seconds: float | None) -> float:
    # A timeout out of range is left for the controller to refuse, in its own words.
    return COMMAND_SECONDS if timeout_seconds is None else min(max(timeout_seconds, 0), 86400)


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _json_body(**fields: Any) -> bytes:
    plain = {
        name: dict(value) if isinstance(value, Mapping) else value
        for name, value in _given(**fields).items()
    }
    return json.dumps(plain, allow_nan=False).encode()


def _parsed(content: bytes, expected_field: str) -> dict[str, Any]:
    reply = json_object(content)
    if reply is None or expected_field not in reply:
        raise TenureError(f"this is not a controller's reply; check TENURE_URL: {excerpt(content)}")
    return reply
