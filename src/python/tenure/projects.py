"""Projects: their quotas, and what they have reserved over time."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from urllib.parse import quote

from .client import Client, Request
from .fields import json_body, parsed, with_query
from .pages import all_items

PROJECTS = "/v1/projects"
REPORT_SECONDS = 600


@dataclass(frozen=True)
class ProjectUse:
    """What a project's sandboxes reserve now, and how many are placed and queued."""

    cpu: float
    memory_mb: int
    disk_mb: int
    resources: dict[str, float]
    sandboxes: int
    queued: int


@dataclass(frozen=True)
class Project:
    """A project as it was read. A limit of None is no limit."""

    name: str
    share: float
    cpu: float | None
    memory_mb: int | None
    disk_mb: int | None
    resources: dict[str, float]
    sandboxes: int | None
    queued: int | None
    used: ProjectUse

    @staticmethod
    def get(name: str, *, client: Client | None = None) -> Project:
        """Every name is a project, so this finds one even if it has never been used."""
        request = Request("GET", _project_path(name), repeatable=True)
        return _project(parsed((client or Client()).fetch(request), "used"))

    @staticmethod
    def list(*, client: Client | None = None) -> builtins.list[Project]:
        """Those that have limits or unfinished sandboxes."""
        return [_project(info) for info in all_items(client or Client(), PROJECTS)]

    @staticmethod
    def put(
        name: str,
        *,
        share: float | None = None,
        cpu: float | None = None,
        memory_mb: int | None = None,
        disk_mb: int | None = None,
        resources: Mapping[str, float] | None = None,
        sandboxes: int | None = None,
        queued: int | None = None,
        client: Client | None = None,
    ) -> Project:
        """Replaces all of its limits: one that is left out is lifted."""
        body = json_body(
            share=share, cpu=cpu, memory_mb=memory_mb, disk_mb=disk_mb,
            resources=resources or None, sandboxes=sandboxes, queued=queued,
        )
        request = Request("PUT", _project_path(name), body, repeatable=True)
        return _project(parsed((client or Client()).fetch(request), "used"))

    @staticmethod
    def update(
        name: str, *, client: Client | None = None, **changes: float | Mapping[str, float] | None
    ) -> Project:
        """Changes those of `put`'s keywords that are given, and keeps the rest. None lifts one.

        It reads and then writes, so a change that somebody makes in between is lost.
        """
        client = client or Client()
        limits = {**vars(Project.get(name, client=client)), **changes}
        del limits["used"]
        return Project.put(**limits, client=client)

    @staticmethod
    def remove(name: str, *, client: Client | None = None) -> None:
        """Removes its limits and share, and nothing else. `NotFound` if it had none."""
        (client or Client()).fetch(Request("DELETE", _project_path(name)))


@dataclass(frozen=True)
class Usage:
    """What a project reserved, as size times seconds. Time on a lost host is counted apart."""

    project: str
    value: str | None  # of the metadata key that `by` named
    copies: int
    cpu_seconds: float
    memory_mb_seconds: float
    lost_cpu_seconds: float
    lost_memory_mb_seconds: float


def usage(
    *,
    project: str | None = None,
    start: date | str | None = None,
    end: date | str | None = None,
    by: str | None = None,
    client: Client | None = None,
) -> list[Usage]:
    """A total for each project, or for each value of the metadata key `by` in each.

    `end` is left out of the period. A date, or text that names no zone, is in UTC. A naive
    datetime is in local time, as elsewhere in Python.
    """
    period = {"from": _time_text(start), "to": _time_text(end)}
    path = with_query("/v1/usage", project=project, by=by, **period)
    request = Request("GET", path, held_seconds=REPORT_SECONDS, repeatable=True)
    return [
        Usage(
            item["project"], item.get("value"), item["copies"], item["cpu_seconds"],
            item["memory_mb_seconds"], item["lost_cpu_seconds"], item["lost_memory_mb_seconds"],
        )
        for item in parsed((client or Client()).fetch(request), "items")["items"]
    ]


def _time_text(moment: date | str | None) -> str | None:
    if isinstance(moment, datetime):
        moment = moment.astimezone()
    return moment.isoformat() if isinstance(moment, date) else moment


def _project_path(name: str) -> str:
    return f"{PROJECTS}/{quote(name, safe='')}"


def _project(info: dict[str, Any]) -> Project:
    used = info["used"]
    return Project(
        info["name"], info["share"], info.get("cpu"), info.get("memory_mb"), info.get("disk_mb"),
        info.get("resources", {}), info.get("sandboxes"), info.get("queued"),
        ProjectUse(
            used["cpu"], used["memory_mb"], used["disk_mb"], used["resources"], used["sandboxes"],
            used["queued"],
        ),
    )
