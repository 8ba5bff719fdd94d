"""A sandbox: making it, finding it and ending it. Each family of calls on one has a module."""

from __future__ import annotations

import builtins
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal
from urllib.parse import quote

from .channel import deadline_after
from .client import Client, Request, may_pass
from .commands import CommandCalls
from .endpoints import Endpoint
from .errors import ApiError, NeverRan, NotFound, QueueTimeout, TenureError
from .fields import json_body, parsed
from .files import FileCalls
from .handle import COMMAND_SECONDS, CREATE_SECONDS, HOST_ANSWER_SECONDS
from .logs import LogCalls
from .pages import all_items
from .ports import PortCalls
from .results import Exit, Lifecycle, QueuePlace, Stats

SANDBOXES = "/v1/sandboxes"
ENDED_STATUSES = ("deleted", "failed")
# Less than a proxy lets a connection stay quiet.
HOLD_SECONDS = 20
FIRST_LOOK_SECONDS = 0.025
LONGEST_LOOK_SECONDS = 0.5


class Sandbox(CommandCalls, FileCalls, LogCalls, PortCalls):
    """A handle on one sandbox. Leaving a `with` block kills it.

    `info` is the controller's record as last read; `refresh` reads it again.

    `existed` is False if the `create` that gave this handle made the sandbox, and True if it was
    there before. It is None if nobody can tell: the id was the caller's, and an attempt that got
    no clear answer may or may not have made it, or it is queued, which a repeat is told too.
    """

    def __init__(self, info: dict[str, Any], client: Client) -> None:
        self.id: str = info["id"]
        self.info = info
        self.existed: bool | None = True
        super().__init__(client, _sandbox_path(self.id))

    @classmethod
    def create(
        cls,
        template: str | None = None,
        *,
        id: str | None = None,
        command: str | Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        ports: Sequence[int] | None = None,
        cpu: float | None = None,
        memory_mb: int | None = None,
        disk_mb: int | None = None,
        resources: Mapping[str, int] | None = None,
        region: str | None = None,
        labels: Mapping[str, str] | None = None,
        group: str | None = None,
        spread: str | None = None,
        features: Sequence[str] | None = None,
        stream_memory: bool | None = None,
        restart: Literal["never", "on_failure", "always"] | None = None,
        stop_grace_seconds: float | None = None,
        ttl_seconds: float | None = None,
        persistent: bool | None = None,
        keep_files_seconds: float | None = None,
        on_host_loss: Literal["keep", "replace"] | None = None,
        replace_when: Literal["frozen", "confirmed", "silent"] | None = None,
        grace_seconds: float | None = None,
        metadata: Mapping[str, str] | None = None,
        queue_seconds: float | None = None,
        priority: int | None = None,
        client: Client | None = None,
        **fields: Any,
    ) -> Sandbox:
        """Starts a sandbox and waits until it has run.

        With `queue_seconds`, one that has to wait for room is given at once, and is `queued`.

        The id is chosen here, before the first attempt, so every retry names the same sandbox.
        Any other keyword is sent as the field of that name, which the controller checks.

        With the `id` and request of an earlier create, this starts nothing and gives that sandbox,
        even if it has ended. `existed` and `ended` tell.
        """
        client = client or Client()
        id_is_new = id is None
        id = str(uuid.uuid4()) if id is None else id
        body = json_body(
            id=id, template=template, command=command, env=env, cpu=cpu, memory_mb=memory_mb,
            group=group, spread=spread,
            resources=resources, region=region, labels=labels, stream_memory=stream_memory,
            restart=restart, stop_grace_seconds=stop_grace_seconds,
            ttl_seconds=ttl_seconds, persistent=persistent, on_host_loss=on_host_loss,
            replace_when=replace_when,
            grace_seconds=grace_seconds, metadata=metadata, disk_mb=disk_mb, features=features,
            keep_files_seconds=keep_files_seconds, queue_seconds=queue_seconds, priority=priority,
            ports=ports, **fields,
        )
        request = Request("POST", SANDBOXES, body, held_seconds=CREATE_SECONDS, repeatable=True)
        try:
            reply = client.ask(request)
            sandbox = cls(parsed(reply.body, "id"), client)
        except TenureError as error:
            error.sandbox_id = id
            raise
        if id_is_new or reply.status == HTTPStatus.CREATED:
            sandbox.existed = False
        elif reply.repeated or reply.status == HTTPStatus.ACCEPTED:
            sandbox.existed = None
        return sandbox

    @classmethod
    def get(cls, id: str, *, client: Client | None = None) -> Sandbox:
        client = client or Client()
        request = Request("GET", _sandbox_path(id), repeatable=True)
        return cls(parsed(client.fetch(request), "id"), client)

    @classmethod
    def list(
        cls,
        *,
        ended: bool = False,
        status: str | None = None,
        template: str | None = None,
        region: str | None = None,
        owner_agent_id: str | None = None,
        group: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, str] | None = None,
        search: str | None = None,
        client: Client | None = None,
    ) -> builtins.list[Sandbox]:
        """Every unfinished sandbox, or every ended one, or every one with the given status."""
        client = client or Client()
        items = all_items(
            client, SANDBOXES,
            status=status, template=template, region=region, owner_agent_id=owner_agent_id,
            project=project, metadata=_metadata_filter(metadata) if metadata else None,
            group=group, search=search, ended=ended if status is None else None,
        )
        return [cls(info, client) for info in items]

    @property
    def status(self) -> str:
        return str(self.info["status"])

    @property
    def queued(self) -> bool:
        return self.status == "queued"

    @property
    def exit_code(self) -> int | None:
        """That of its main process, once that has ended."""
        return self.info.get("exit_code")

    @property
    def ended(self) -> bool:
        return self.status in ENDED_STATUSES

    @property
    def end_reason(self) -> str | None:
        """exited, deleted, ttl, drain, out_of_memory, host_lost, start_failed or queue_timeout.

        None until it has ended, and from a controller too old to say.
        """
        return self.info.get("end_reason")

    @property
    def ended_at(self) -> str | None:
        """When it ended, in RFC 3339."""
        return self.info.get("ended_at")

    @property
    def restarts(self) -> int:
        """How often this copy's main process has been started again."""
        return int(self.info.get("restarts", 0))

    @property
    def last_exit(self) -> Exit | None:
        """The last exit of its main process that called for a restart."""
        last = self.info.get("last_exit")
        return Exit(last.get("exit_code"), last.get("reason"), last["at"]) if last else None

    @property
    def endpoints(self) -> builtins.list[Endpoint]:
        """Where its present copy's `ports` are published. They answer once it is `serving`."""
        return [Endpoint.of({**self.info, **each}) for each in self.info.get("endpoints", [])]

    @property
    def serving(self) -> bool:
        """Whether it runs and, if it has `ports`, accepts connections on them."""
        return bool(self.info.get("serving", self.status == "running"))

    def refresh(self) -> Sandbox:
        self.info = self.get(self.id, client=self._client).info
        return self

    def wait(self, timeout_seconds: float | None = None) -> int | None:
        """Waits until it has ended, and gives `exit_code`. If that is None, `end_reason` says why.

        This outlasts any outage of the controllers. A TimeoutError leaves the sandbox as it is.
        """
        deadline = deadline_after(timeout_seconds)
        for _ in _looks(deadline, f"sandbox {self.id} has not ended"):
            hold_seconds = min(max(deadline - time.monotonic(), 0), HOLD_SECONDS)
            self._look(f"/wait?timeout={round(hold_seconds * 1000)}ms", hold_seconds)
            if self.ended:
                break
        return self.exit_code

    def wait_until_running(self, timeout_seconds: float | None = None) -> Sandbox:
        """Waits until it has run, as a `create` that is not queued does, so it may have ended too.

        Raises QueueTimeout, or another NeverRan, if it ends first. Otherwise it is like `wait`.
        """
        for _ in _looks(deadline_after(timeout_seconds), f"sandbox {self.id} is not running"):
            if self._look("") and (self.ended or self.status in ("running", "paused")):
                break
        if self.ended and "started_at" not in self.info:
            kind = QueueTimeout if self.end_reason == "queue_timeout" else NeverRan
            detail = f": {self.info['detail']}" if self.info.get("detail") else ""
            error = kind(f"sandbox {self.id} never ran ({self.end_reason}){detail}")
            error.sandbox_id = self.id
            raise error
        return self

    def queue_place(self) -> QueuePlace | None:
        """Its place and what it waits for. None if it is not waiting for a host."""
        request = Request("GET", f"{self._path}/queue", repeatable=True)
        try:
            reply = parsed(self._client.fetch(request), "place")
        except ApiError as error:
            if error.code == "not_waiting":
                return None
            raise
        return QueuePlace(
            reply["place"], reply["waiting"], reply["projects_ahead"], reply["waits_for"],
            reply.get("kept_on"), reply.get("seconds_left"),
        )

    def stats(self) -> Stats:
        used = self._ask_host("/stats", "cpu_used")
        return Stats(
            used["cpu_used"], used["cpu_seconds"], used["memory_mb_used"], used["disk_mb_used"],
            used["processes"],
        )

    def lifecycle(self) -> Lifecycle:
        return self._lifecycle("GET", None)

    def extend(self, seconds: float) -> Lifecycle:
        """Makes the sandbox end this long from now, whatever time it had left."""
        return self._lifecycle("PATCH", json_body(expires_in_seconds=seconds))

    def set_ttl(self, ttl_seconds: float) -> Lifecycle:
        """Sets the whole lifetime, which counts from the sandbox's start.

        A sandbox that is already older than that ends at once. `extend` counts from now.
        """
        return self._lifecycle("PATCH", json_body(ttl_seconds=ttl_seconds))

    def set_persistent(self, persistent: bool = True) -> Lifecycle:
        return self._lifecycle("PATCH", json_body(persistent=persistent))

    def pause(self) -> None:
        self._change("pause")

    def resume(self) -> None:
        self._change("resume")

    def kill(self) -> None:
        """Returns once the stop is recorded. Harmless on a sandbox that has ended."""
        with suppress(NotFound):
            self._client.fetch(Request("DELETE", self._path, repeatable=True))

    def free_files(self) -> None:
        """Gives up the files that `keep_files_seconds` has kept. The sandbox must have ended."""
        self._client.fetch(Request("DELETE", f"{self._path}/kept-files", repeatable=True))

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def __repr__(self) -> str:
        return f"<Sandbox {self.id} {self.status}>"

    def _look(self, route: str, held_seconds: float = 0) -> bool:
        """Reads the record once. False after a failure that may pass."""
        request = Request("GET", self._path + route, held_seconds=held_seconds)
        try:
            self.info = parsed(self._client.fetch(request), "id")
        except TenureError as error:
            if may_pass(error) or (isinstance(error, ApiError) and error.code == "too_many_waits"):
                return False
            raise
        return True

    def _lifecycle(self, method: str, body: bytes | None) -> Lifecycle:
        request = Request(
            method, f"{self._path}/lifecycle", body,
            held_seconds=HOST_ANSWER_SECONDS if body else 0, repeatable=True,
        )
        reply = parsed(self._client.fetch(request), "persistent")
        return Lifecycle(reply.get("ttl_seconds"), reply["persistent"], reply.get("expires_at"))

    def _change(self, verb: str) -> None:
        request = Request("POST", f"{self._path}/{verb}", held_seconds=COMMAND_SECONDS)
        self.info = parsed(self._client.fetch(request), "id")


def _looks(deadline: float, complaint: str) -> Iterator[None]:
    """At least one turn, then more with growing pauses, and TimeoutError at the deadline."""
    pause_seconds = FIRST_LOOK_SECONDS
    while True:
        yield
        left_seconds = deadline - time.monotonic()
        if left_seconds <= 0:
            raise TimeoutError(complaint)
        time.sleep(min(pause_seconds, left_seconds))
        pause_seconds = min(pause_seconds * 2, LONGEST_LOOK_SECONDS)


def _metadata_filter(metadata: Mapping[str, str]) -> str:
    """A filter has no quoting, so a separator in a key or a value would make it another one."""
    for key, value in metadata.items():
        if "=" in key or "," in key + value:
            raise ValueError(f"cannot filter by {key!r}: it has a comma, or its key an equals sign")
    return ",".join(f"{key}={value}" for key, value in metadata.items())


def _sandbox_path(id: str) -> str:
    return f"{SANDBOXES}/{quote(id, safe='')}"
