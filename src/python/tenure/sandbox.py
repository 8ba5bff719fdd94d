"""A sandbox: making it, finding it and ending it. Each family of calls on one has a module."""

from __future__ import annotations

import builtins
import json
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal
from urllib.parse import quote, urlencode

from .client import Client, Request
from .commands import CommandCalls
from .endpoints import Endpoint
from .errors import NotFound, TenureError
from .fields import given, json_body, parsed
from .files import FileCalls
from .handle import COMMAND_SECONDS, CREATE_SECONDS, HOST_ANSWER_SECONDS
from .logs import LogCalls
from .ports import PortCalls
from .results import Exit, Lifecycle, Stats

SANDBOXES = "/v1/sandboxes"
ENDED_STATUSES = ("deleted", "failed")


class Sandbox(CommandCalls, FileCalls, LogCalls, PortCalls):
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
        body = json_body(
            id=id, template=template, command=command, env=env, cpu=cpu, memory_mb=memory_mb,
            group=group, spread=spread,
            resources=resources, region=region, labels=labels, stream_memory=stream_memory,
            restart=restart, stop_grace_seconds=stop_grace_seconds,
            ttl_seconds=ttl_seconds, persistent=persistent, on_host_loss=on_host_loss,
            replace_when=replace_when,
            grace_seconds=grace_seconds, metadata=metadata, disk_mb=disk_mb, features=features,
            ports=ports, keep_files_seconds=keep_files_seconds, **fields,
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
        elif reply.repeated:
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
        client: Client | None = None,
    ) -> builtins.list[Sandbox]:
        """Every unfinished sandbox, or every ended one, or every one with the given status."""
        client = client or Client()
        query = given(
            status=status, template=template, region=region, owner_agent_id=owner_agent_id,
            group=group, ended=json.dumps(ended) if status is None else None,
        )
        sandboxes = []
        while True:
            request = Request("GET", f"{SANDBOXES}?{urlencode(query)}", repeatable=True)
            page = parsed(client.fetch(request), "items")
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


def _sandbox_path(id: str) -> str:
    return f"{SANDBOXES}/{quote(id, safe='')}"
