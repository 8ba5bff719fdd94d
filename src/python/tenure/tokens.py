"""Making and revoking tokens. These need an `admin` token."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from .client import Client, Request
from .fields import json_body, parsed

Role = Literal["admin", "operator", "client", "read-only", "host", "join"]


@dataclass(frozen=True)
class NewToken:
    """`token` is the secret, which cannot be read again. `expires_at` is RFC 3339."""

    name: str
    token: str = field(repr=False)
    expires_at: str | None


def create_token(
    role: Role,
    *,
    name: str | None = None,
    agent_id: str | None = None,
    project: str | None = None,
    ttl_seconds: float | None = None,
    ephemeral: bool = False,
    client: Client | None = None,
) -> NewToken:
    """With `ephemeral`, a join token's hosts are forgotten once they are gone and empty."""
    body = json_body(
        role=role, name=name, agent_id=agent_id, project=project, ttl_seconds=ttl_seconds,
        ephemeral=ephemeral or None,
    )
    made = parsed((client or Client()).fetch(Request("POST", "/v1/tokens", body)), "token")
    return NewToken(made["name"], made["token"], made.get("expires_at"))


def revoke_token(name: str, *, client: Client | None = None) -> None:
    """Every controller stops accepting it within a second."""
    path = f"/v1/tokens/{quote(name, safe='')}"
    (client or Client()).ask(Request("DELETE", path, repeatable=True))
