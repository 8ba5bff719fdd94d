"""The record of what happened. A client token gets its own project's part."""

from dataclasses import dataclass
from typing import Any

from .client import Client
from .pages import all_items


@dataclass(frozen=True)
class Event:
    """`id` only rises, and `at` is in RFC 3339."""

    id: int
    at: str
    kind: str
    project: str | None
    sandbox_id: str | None
    agent_id: str | None
    cause: str | None
    actor: str | None
    detail: dict[str, Any]


def list_events(
    *,
    project: str | None = None,
    sandbox_id: str | None = None,
    agent_id: str | None = None,
    departures: bool = False,
    kind: str | None = None,
    after: int | None = None,
    last: int | None = None,
    client: Client | None = None,
) -> list[Event]:
    """Every match, oldest first; or those after the event with an id; or the newest `last`."""
    items = all_items(
        client or Client(), "/v1/events",
        project=project, sandbox_id=sandbox_id, agent_id=agent_id, kind=kind, after=after,
        last=last, departures=departures or None,
    )
    return [
        Event(
            item["id"], item["at"], item["kind"], item.get("project"), item.get("sandbox_id"),
            item.get("agent_id"), item.get("cause"), item.get("actor"), item.get("detail") or {},
        )
        for item in items
    ]
