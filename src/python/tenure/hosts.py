"""What an operator says of a host. These need an `operator` token."""

from __future__ import annotations

from urllib.parse import quote

from .client import Client, Request
from .fields import json_body


def set_fence_target(
    host_id: str,
    *,
    ip: str | None = None,
    ipport: int | None = None,
    plug: str | None = None,
    client: Client | None = None,
) -> None:
    """Says which machine the controller's fence agent switches off when this host is lost."""
    body = json_body(ip=ip, ipport=ipport, plug=plug)
    (client or Client()).ask(Request("PUT", _target_path(host_id), body, repeatable=True))


def clear_fence_target(host_id: str, *, client: Client | None = None) -> None:
    """The host is then never switched off."""
    (client or Client()).ask(Request("DELETE", _target_path(host_id), repeatable=True))


def _target_path(host_id: str) -> str:
    return f"/v1/agents/{quote(host_id, safe='')}/fence-target"
