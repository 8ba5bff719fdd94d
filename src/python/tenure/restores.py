"""What an operator sorts out after the database has been restored."""

from __future__ import annotations

from dataclasses import dataclass

from .client import Client, Request
from .fields import json_body, parsed
from .pages import all_items


@dataclass(frozen=True)
class RestoreCheck:
    """One kind of thing that a restore may have put back, with up to 20 of them in words."""

    name: str
    advice: str
    count: int
    examples: list[str]


@dataclass(frozen=True)
class RefusedHost:
    """An id in whose name requests get 401. Anyone can claim one."""

    agent_id: str
    reason: str
    known: bool
    first_seen_at: str
    last_seen_at: str


@dataclass(frozen=True)
class Orphan:
    """A copy that no sandbox accounts for. Its project is only its host's word."""

    id: str
    agent_id: str
    fencing_token: int | None
    cpu: float
    memory_mb: int
    project: str | None
    template: str | None
    started_at: str | None


@dataclass(frozen=True)
class Adoption:
    """How many were adopted, and the code of each refusal by host and id."""

    applied: int
    refused: dict[tuple[str, str], str]


def after_restore(*, client: Client | None = None) -> list[RestoreCheck]:
    """Needs an `admin` token."""
    request = Request("GET", "/v1/after-restore", repeatable=True)
    return [
        RestoreCheck(check["name"], check["advice"], check["count"], check["examples"])
        for check in parsed((client or Client()).fetch(request), "checks")["checks"]
    ]


def revoke_all_tokens(
    *, keep: str | None = None, keep_hosts: bool = False, client: Client | None = None
) -> int:
    """Spares the admin token named `keep`, or else the client's own. Gives how many it revoked."""
    body = json_body(**{"except": keep, "keep_hosts": keep_hosts})
    reply = (client or Client()).fetch(Request("POST", "/v1/tokens/revoke-all", body))
    return int(parsed(reply, "revoked")["revoked"])


def list_refused_hosts(*, client: Client | None = None) -> list[RefusedHost]:
    return [
        RefusedHost(
            item["agent_id"],
            item["reason"],
            item["known"],
            item["first_seen_at"],
            item["last_seen_at"],
        )
        for item in all_items(client or Client(), "/v1/refused-hosts")
    ]


def list_orphans(*, client: Client | None = None) -> list[Orphan]:
    return [
        Orphan(
            item["id"],
            item["agent_id"],
            item.get("fencing_token"),
            item["cpu"],
            item["memory_mb"],
            item.get("project"),
            item.get("template"),
            item.get("started_at"),
        )
        for item in all_items(client or Client(), "/v1/orphans")
    ]


def adopt(orphan: Orphan, *, project: str, client: Client | None = None) -> Adoption:
    """Naming the project confirms it. It is refused if the orphan's host names another."""
    body = json_body(agent_id=orphan.agent_id, id=orphan.id, project=project)
    request = Request("POST", "/v1/orphans/adopt", body)
    reply = parsed((client or Client()).fetch(request), "applied")
    refused = {(item["agent_id"], item["id"]): item["code"] for item in reply["refused"]}
    return Adoption(reply["applied"], refused)
